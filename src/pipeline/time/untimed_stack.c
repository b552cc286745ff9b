#include "pipeline/time/untimed_stack.h"

#include <string.h>

#include "base/memory_budget.h"

#define MAX_KEPT_BYTES (128 * MIB)
#define OWNER_BYTES 96 /* what is kept beside a stack */

static size_t max_bytes(void)
{
	return memory_budget_share(4, MAX_KEPT_BYTES);
}

bool untimed_stacks_are_short(const struct untimed_stacks *stacks)
{
	return stacks->bytes >= max_bytes() / 4 * 3;
}

bool untimed_stacks_are_full(const struct untimed_stacks *stacks)
{
	return stacks->bytes >= max_bytes();
}

static struct traced_sample keep(struct untimed_stacks *stacks, const struct traced_sample *sample)
{
	struct traced_sample kept = traced_sample_copy(sample);

	stacks->bytes += OWNER_BYTES + traced_sample_bytes(&kept);
	return kept;
}

/* The marker takes the place of its stack, but a waker keeps its name. */
static struct traced_sample keep_as_marker(struct untimed_stacks *stacks,
					   struct traced_sample sample, enum marker marker,
					   enum truncation truncation)
{
	uint32_t frames[WAKER_HEAD_FRAMES + 1];
	size_t head = sample.wake_up.id ? WAKER_HEAD_FRAMES : 0;

	for (size_t i = 0; i < head; i++)
		frames[i] = sample.frames.items[i];
	frames[head] = profile_marker(stacks->profile, marker);
	sample.frames = (struct frame_ids){ frames, head + 1, head + 1 };
	sample.quality = (struct stack_quality){ .truncation = truncation };
	return keep(stacks, &sample);
}

struct traced_sample untimed_stack_keep(struct untimed_stacks *stacks,
					const struct traced_sample *sample)
{
	if (sample->frames.count > 1 && untimed_stacks_are_short(stacks))
		return keep_as_marker(stacks, *sample, MARKER_TRUNCATED, TRUNCATION_MEMORY_LIMIT);
	return keep(stacks, sample);
}

struct traced_sample untimed_stack_of_thread(struct untimed_stacks *stacks,
					     const struct traced_sample *sample)
{
	struct traced_sample thread = { .origin = sample->origin, .time_ns = sample->time_ns };

	return keep_as_marker(stacks, thread, MARKER_UNKNOWN, TRUNCATION_NONE);
}

void untimed_stack_done(struct untimed_stacks *stacks, struct traced_sample *kept)
{
	stacks->bytes -= OWNER_BYTES + traced_sample_bytes(kept);
	traced_sample_done(kept);
}

void untimed_stack_add_waker(struct untimed_stacks *stacks, struct traced_sample *kept,
			     const struct traced_sample *waker)
{
	stacks->bytes -= traced_sample_bytes(kept);
	vector_for_each(frame_id, &waker->frames)
		vector_push(&kept->frames, *frame_id);
	kept->wake_up.waker = waker->wake_up.waker;
	kept->waker_depth += (uint32_t)waker->frames.count;
	stacks->bytes += traced_sample_bytes(kept);
	attribution_count_waker(stacks->attribution, stacks->profile, waker);
}

bool untimed_stack_has_names_of(const struct traced_sample *kept,
				const struct traced_sample *sample)
{
	return strcmp(kept->origin.comm, sample->origin.comm) == 0 &&
	       strcmp(kept->origin.thread_comm, sample->origin.thread_comm) == 0;
}

void untimed_stack_write(struct untimed_stacks *stacks, struct traced_sample *kept,
			 struct spent_time spent)
{
	if (!spent.us && !kept->count)
		return;
	kept->activity = spent.activity;
	kept->value = spent.us;
	kept->time_ns = spent.from_ns;
	kept->span_ns = spent.until_ns - MIN(spent.until_ns, spent.from_ns);
	kept->waits = spent.waits;
	kept->longest_ns = spent.longest_ns;
	attribution_add(stacks->attribution, stacks->profile, kept);
	kept->count = 0;
}

void untimed_stack_move(struct traced_sample *kept, struct copier *copier)
{
	vector_for_each(frame_id, &kept->frames)
		*frame_id = copier_frame(copier, *frame_id);
}

#include "pipeline/time/untimed_stack.h"

#include <string.h>

#include "base/memory_budget.h"

#define MAX_KEPT_BYTES (128 * MIB)
#define RECORD_BYTES 256 /* a stack with what its owner keeps beside it */

static size_t max_bytes(void)
{
	return memory_budget_share(4, MAX_KEPT_BYTES);
}

bool untimed_stacks_is_short(const struct untimed_stacks *stacks)
{
	return stacks->bytes >= max_bytes() / 4 * 3;
}

bool untimed_stacks_is_full(const struct untimed_stacks *stacks)
{
	return stacks->bytes >= max_bytes();
}

static size_t fixed_bytes_of(const struct untimed_stack *kept)
{
	return RECORD_BYTES + (kept->cgroup_name ? strlen(kept->cgroup_name) : 0);
}

void untimed_stack_init(struct untimed_stacks *stacks, struct untimed_stack *kept,
			const struct event *sample)
{
	const char *cgroup_name = sample->sample.cgroup_name;

	*kept = (struct untimed_stack){ .pid = sample->pid,
					.tid = sample->sample.tid,
					.cpu = sample->sample.cpu,
					.cgroup_name = cgroup_name ? xstrdup(cgroup_name) : NULL };
	memcpy(kept->comm, sample->sample.comm, COMM_SIZE);
	memcpy(kept->thread_comm, sample->sample.thread_comm, COMM_SIZE);
	stacks->bytes += fixed_bytes_of(kept);
}

void untimed_stack_done(struct untimed_stacks *stacks, struct untimed_stack *kept)
{
	stacks->bytes -= fixed_bytes_of(kept) + kept->frames.count * sizeof(*kept->frames.items);
	vector_done(&kept->frames);
	free(TAKE(kept->cgroup_name));
}

bool untimed_stack_has_names_of(const struct untimed_stack *kept, const struct sample *sample)
{
	return strncmp(kept->comm, sample->comm, COMM_SIZE) == 0 &&
	       strncmp(kept->thread_comm, sample->thread_comm, COMM_SIZE) == 0;
}

void untimed_stack_set_frames(struct untimed_stacks *stacks, struct untimed_stack *kept,
			      const struct frame_ids *frames, struct stack_quality quality,
			      uint64_t samples)
{
	if (frames->count > 1 && untimed_stacks_is_short(stacks)) {
		vector_push(&kept->frames, profile_marker(stacks->profile, MARKER_TRUNCATED));
		quality = (struct stack_quality){ .truncation = TRUNCATION_MEMORY_LIMIT };
	} else {
		vector_reserve(&kept->frames, frames->count + 1);
		vector_for_each(frame_id, frames)
			vector_push(&kept->frames, *frame_id);
	}
	kept->quality = quality;
	kept->unwritten_samples = samples;
	stacks->bytes += kept->frames.count * sizeof(*kept->frames.items);
}

void untimed_stack_write(struct untimed_stacks *stacks, struct untimed_stack *kept,
			 enum marker leaf, uint64_t us)
{
	if (!us && !kept->unwritten_samples)
		return;

	struct event event = { .pid = kept->pid,
			       .sample = { .count = kept->unwritten_samples,
					   .tid = kept->tid,
					   .cpu = kept->cpu,
					   .cgroup_name = kept->cgroup_name } };
	size_t depth = kept->frames.count;

	memcpy(event.sample.comm, kept->comm, COMM_SIZE);
	memcpy(event.sample.thread_comm, kept->thread_comm, COMM_SIZE);
	if (leaf != MARKER_COUNT)
		vector_push(&kept->frames, profile_marker(stacks->profile, leaf));
	attribution_add(stacks->attribution, stacks->profile, &event, &kept->frames, kept->quality,
			us);
	kept->frames.count = depth;
	kept->unwritten_samples = 0;
}

void untimed_stack_move(struct untimed_stack *kept, struct copier *copier)
{
	vector_for_each(frame_id, &kept->frames)
		*frame_id = copier_frame(copier, *frame_id);
}

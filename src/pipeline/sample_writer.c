#include "pipeline/sample_writer.h"

#include "base/clock.h"
#include "profile/waits.h"

static void count_written(struct account *account, uint64_t count, struct stack_quality quality)
{
	account->written += count;
	account->guessed += quality.guessed ? count : 0;
	account->named += quality.named ? count : 0;
	if (quality.truncation == TRUNCATION_NONE)
		account->complete += count;
	else
		account->truncated[quality.truncation] += count;
}

/* That after the marker. */
static const char *outermost_frame(const struct profile *profile,
				   const struct traced_sample *sample)
{
	size_t index = sample->wake_up.id ? WAKER_HEAD_FRAMES + 1 : 1;

	return index + sample->waker_depth < sample->frames.count
		       ? profile_frame(profile, sample->frames.items[index]).name
		       : "";
}

void sample_writer_count(struct sample_writer *writer, const struct profile *profile,
			 const struct traced_sample *sample)
{
	struct culprits *culprits = writer->culprits;
	enum truncation truncation = sample->quality.truncation;

	count_written(writer->account, sample->count, sample->quality);
	if (culprits && sample->count && truncation != TRUNCATION_NONE)
		culprits_add(&culprits[truncation], sample->origin.comm, sample->origin.pid,
			     outermost_frame(profile, sample), sample->count);
}

static void count_time(struct summary_time *time, const struct traced_sample *sample)
{
	uint64_t *const totals[] = { [ACTIVITY_RUNNING] = &time->on_cpu_us,
				     [ACTIVITY_SLEEP] = &time->sleep_us,
				     [ACTIVITY_IO_WAIT] = &time->io_wait_us,
				     [ACTIVITY_RUNNABLE] = &time->runnable_us,
				     [ACTIVITY_THROTTLED] = &time->over_quota_us };

	*totals[sample->activity] += sample->value;
}

static void append_frames(struct profile *profile, const struct traced_sample *sample,
			  struct frame_ids *stack)
{
	static const enum marker markers[] = { [ACTIVITY_SLEEP] = MARKER_SLEEP,
					       [ACTIVITY_IO_WAIT] = MARKER_IO_WAIT,
					       [ACTIVITY_RUNNABLE] = MARKER_RUNNABLE,
					       [ACTIVITY_THROTTLED] = MARKER_THROTTLED };
	size_t own_depth = sample->frames.count - sample->waker_depth;
	bool is_blocked =
		sample->activity == ACTIVITY_SLEEP || sample->activity == ACTIVITY_IO_WAIT;

	for (size_t i = 0; i < own_depth; i++)
		vector_push(stack, sample->frames.items[i]);
	if (sample->activity != ACTIVITY_RUNNING)
		vector_push(stack, profile_marker(profile, markers[sample->activity]));
	for (size_t i = own_depth; is_blocked && i < sample->frames.count; i++)
		vector_push(stack, sample->frames.items[i]);
}

static void add_stack(struct sample_writer *writer, struct profile *profile,
		      const struct traced_sample *sample, struct identity identity)
{
	struct frame_ids *stack = &writer->stack;
	bool is_running = sample->activity == ACTIVITY_RUNNING;
	int64_t values[PROFILE_MAX_COLUMNS] = { [WALL_COLUMN_ALL] = (int64_t)sample->value };

	values[is_running ? WALL_COLUMN_CPU : WALL_COLUMN_OFF_CPU] = (int64_t)sample->value;
	identity.host = writer->host;
	stack->count = 0;
	grouping_append_roots(&writer->grouping, &identity, profile, stack);
	append_frames(profile, sample, stack);

	bool has_labels = writer->labels && !profile_is_full(profile);
	uint32_t labels_id = has_labels ? identity_intern(profile, &identity) : PROFILE_NONE;
	uint32_t id = profile_add_stack(profile, (struct stack){ frame_path_over(stack->items),
								 stack->count, labels_id,
								 sample->value, .values = values });

	if (sample->heap_block)
		heap_ledger_set_stack(writer->heap, sample->heap_block, id);
	if (writer->times)
		profile_add_moment(
			profile, (struct moment){ .start_us = sample->time_ns / NS_PER_US,
						  .span_us = sample->span_ns / NS_PER_US,
						  .value = sample->value,
						  .longest_us = MAX(sample->longest_ns / NS_PER_US,
								    !is_running),
						  .waits = sample->waits,
						  .stack_id = id,
						  .tid = (uint32_t)sample->origin.tid });
}

void sample_writer_write(struct sample_writer *writer, struct profile *profile,
			 const struct traced_sample *sample, const struct identity *identity)
{
	sample_writer_count(writer, profile, sample);
	if (writer->time)
		count_time(writer->time, sample);
	if (sample->value || sample->heap_block)
		add_stack(writer, profile, sample, *identity);
}

void sample_writer_done(struct sample_writer *writer)
{
	vector_done(&writer->stack);
}

#include "pipeline/time/time_attribution.h"

#include <stdatomic.h>

#include "base/clock.h"
#include "pipeline/time/run_time.h"
#include "pipeline/time/wait_time.h"

#define ROLL_CALL_INTERVAL_NS (2 * NS_PER_S)

struct timekeeper {
	struct timekeeper_options options;
	struct stack_keeper stacks;
	struct wait_time waits;
	struct run_time runs; /* empty unless it is wall time */
	_Atomic(uint64_t) end_ns;
	uint64_t next_roll_call_ns;
	uint64_t counted_lost_us; /* in options.time, to which others add too */
};

struct timekeeper *timekeeper_new(const struct timekeeper_options *options)
{
	struct timekeeper *keeper = xzalloc(sizeof(*keeper));

	keeper->options = *options;
	keeper->stacks = (struct stack_keeper){ options->attribution, options->profile, 0 };
	keeper->end_ns = UINT64_MAX;
	wait_time_init(&keeper->waits, &keeper->stacks);
	run_time_init(&keeper->runs, &keeper->stacks);
	return keeper;
}

void timekeeper_free(struct timekeeper *keeper)
{
	wait_time_done(&keeper->waits);
	run_time_done(&keeper->runs);
	free(keeper);
}

void timekeeper_start(struct timekeeper *keeper, uint64_t start_ns, uint64_t period_ns)
{
	keeper->runs.start_ns = start_ns;
	keeper->runs.period_ns = period_ns;
	keeper->next_roll_call_ns = start_ns + ROLL_CALL_INTERVAL_NS;
}

void timekeeper_stop(struct timekeeper *keeper, uint64_t end_ns)
{
	keeper->end_ns = end_ns;
}

void timekeeper_see(struct timekeeper *keeper, const struct event *event)
{
	bool is_wall = keeper->options.timing == TIMING_WALL;

	if (event->type == EVENT_WAIT_REPORT) {
		wait_time_report(&keeper->waits, event, keeper->end_ns);
		if (is_wall)
			run_time_report(&keeper->runs, event, keeper->end_ns);
	} else if (event->sample.wait.id) {
		wait_time_open(&keeper->waits, event);
		if (is_wall)
			run_time_see_wait(&keeper->runs, event);
	} else {
		run_time_see_sample(&keeper->runs, event);
	}
}

void timekeeper_add_stack(struct timekeeper *keeper, const struct event *sample,
			  const struct frame_ids *frames, struct verdict verdict)
{
	if (sample->sample.wait.id)
		wait_time_set_frames(&keeper->waits, sample, frames, verdict);
	else
		run_time_add_stack(&keeper->runs, sample, frames, verdict);
}

void timekeeper_end_batch(struct timekeeper *keeper, uint64_t horizon_ns)
{
	if (horizon_ns < keeper->next_roll_call_ns)
		return;
	wait_time_forget_gone(&keeper->waits);
	run_time_forget_gone(&keeper->runs);
	/* By the clock, so that the next one has seen all events of a thread that this one missed.
	 */
	keeper->next_roll_call_ns = MAX(horizon_ns, clock_now_ns()) + ROLL_CALL_INTERVAL_NS;
}

void timekeeper_settle(struct timekeeper *keeper, uint64_t end_ns)
{
	struct wait_time *waits = &keeper->waits;
	uint64_t stop_ns = keeper->end_ns;

	wait_time_settle(waits, MIN(end_ns, stop_ns));
	run_time_settle(&keeper->runs, MIN(end_ns, stop_ns));

	uint64_t lost_ns = waits->lost_ns + waits->unkept.ns;
	if (!keeper->options.has_late_filter)
		lost_ns += waits->ownerless_ns + keeper->runs.ownerless_ns;
	keeper->options.time->lost_us += lost_ns / NS_PER_US - keeper->counted_lost_us;
	keeper->counted_lost_us = lost_ns / NS_PER_US;
}

void timekeeper_set_profile(struct timekeeper *keeper, struct profile *profile)
{
	struct copier copier;

	copier_init(&copier, profile, keeper->stacks.profile);
	wait_time_move(&keeper->waits, &copier);
	run_time_move(&keeper->runs, &copier);
	copier_done(&copier);
	keeper->stacks.profile = profile;
}

#include "pipeline/time/time_attribution.h"

#include <stdatomic.h>

#include "base/clock.h"
#include "pipeline/time/run_time.h"
#include "pipeline/time/wait_time.h"

#define ROLL_CALL_INTERVAL_NS (2 * NS_PER_S)

struct time_attribution {
	struct time_attribution_options options;
	struct untimed_stacks stacks;
	struct wait_time waits;
	struct run_time runs; /* empty unless it is wall time */
	_Atomic(uint64_t) end_ns;
	uint64_t next_roll_call_ns;
	uint64_t counted_lost_us; /* in options.time, to which others add too */
};

struct time_attribution *time_attribution_new(const struct time_attribution_options *options)
{
	struct time_attribution *time = xzalloc(sizeof(*time));

	time->options = *options;
	time->stacks = (struct untimed_stacks){ options->attribution, options->profile, 0 };
	time->end_ns = UINT64_MAX;
	wait_time_init(&time->waits, &time->stacks);
	time->waits.min_wait_ns = options->min_wait_ns;
	time->waits.keeps_times = options->keeps_times;
	run_time_init(&time->runs, &time->stacks);
	return time;
}

void time_attribution_free(struct time_attribution *time)
{
	wait_time_done(&time->waits);
	run_time_done(&time->runs);
	free(time);
}

void time_attribution_start(struct time_attribution *time, uint64_t start_ns, uint64_t period_ns)
{
	time->runs.start_ns = start_ns;
	time->runs.period_ns = period_ns;
	time->next_roll_call_ns = start_ns + ROLL_CALL_INTERVAL_NS;
}

void time_attribution_stop(struct time_attribution *time, uint64_t end_ns)
{
	time->end_ns = end_ns;
}

void time_attribution_add(struct time_attribution *time, const struct traced_sample *sample)
{
	if (sample->wake_up.id) {
		wait_time_add_waker(&time->waits, sample);
		return;
	}
	if (!sample->wait.id) {
		run_time_add_sample(&time->runs, sample);
		return;
	}
	wait_time_open(&time->waits, sample);
	if (time->options.quantity == QUANTITY_WALL_TIME)
		run_time_see_wait(&time->runs, sample);
}

void time_attribution_report(struct time_attribution *time, const struct event *report)
{
	wait_time_report(&time->waits, report, time->end_ns);
	if (time->options.quantity == QUANTITY_WALL_TIME)
		run_time_report(&time->runs, report, time->end_ns);
}

void time_attribution_tidy(struct time_attribution *time, uint64_t horizon_ns)
{
	wait_time_await_no_wakers(&time->waits, horizon_ns);
	if (horizon_ns < time->next_roll_call_ns)
		return;
	wait_time_forget_gone(&time->waits);
	run_time_forget_gone(&time->runs);
	/* By the clock, so that the next has seen all events of a thread that this one missed. */
	time->next_roll_call_ns = MAX(horizon_ns, clock_now_ns()) + ROLL_CALL_INTERVAL_NS;
}

void time_attribution_settle(struct time_attribution *time, uint64_t end_ns)
{
	struct wait_time *waits = &time->waits;
	uint64_t stop_ns = time->end_ns;

	wait_time_settle(waits, MIN(end_ns, stop_ns));
	run_time_settle(&time->runs, MIN(end_ns, stop_ns));

	uint64_t lost_ns = waits->lost_ns + waits->dropped.ns;
	if (!time->options.has_late_filter)
		lost_ns += waits->ownerless_ns + time->runs.ownerless_ns;
	time->options.time->lost_us += lost_ns / NS_PER_US - time->counted_lost_us;
	time->counted_lost_us = lost_ns / NS_PER_US;
}

void time_attribution_set_profile(struct time_attribution *time, struct profile *profile)
{
	struct copier copier;

	copier_init(&copier, profile, time->stacks.profile);
	wait_time_move(&time->waits, &copier);
	run_time_move(&time->runs, &copier);
	copier_done(&copier);
	time->stacks.profile = profile;
}

/*
 * Gives the stacks of waits their time, as event/wait.h describes. A thread's samples and
 * reports come in the order of time. Its wakers may come earlier or later.
 */
#pragma once

#include "base/table.h"
#include "pipeline/time/dropped_waits.h"
#include "pipeline/time/untimed_stack.h"
#include "pipeline/time/waker_join.h"

struct wait_time {
	struct untimed_stacks *stacks;
	struct table threads; /* by wait.thread */
	struct dropped_waits dropped;
	struct waker_join wakers;
	VECTOR(uint64_t) awaiting; /* threads that have had a wait's end before its waker */
	uint64_t min_wait_ns; /* as in time_attribution.h, as is the next */
	bool keeps_times;
	uint64_t lost_ns; /* of waits whose samples were dropped */
	uint64_t ownerless_ns; /* of threads that no sample has described */
};

void wait_time_init(struct wait_time *waits, struct untimed_stacks *stacks);
void wait_time_done(struct wait_time *waits);

/* A sample whose count is 0 was dropped on its way, and has neither names nor frames. */
void wait_time_open(struct wait_time *waits, const struct traced_sample *sample);

void wait_time_add_waker(struct wait_time *waits, const struct traced_sample *waker);

/* For when no sample is on its way: the wakers that are still missing were lost. */
void wait_time_await_no_wakers(struct wait_time *waits, uint64_t horizon_ns);

/* No time after limit_ns counts. */
void wait_time_report(struct wait_time *waits, const struct event *event, uint64_t limit_ns);

/* Writes all time up to end_ns, that of open waits too. */
void wait_time_settle(struct wait_time *waits, uint64_t end_ns);

/* For threads whose last report was lost: drops those that the previous call found missing. */
void wait_time_forget_gone(struct wait_time *waits);

void wait_time_move(struct wait_time *waits, struct copier *copier);

/*
 * Gives the CPU samples of a wall profile their time. A sample's period is right only on average,
 * and a thread must add up to the clock. So the samples of a thread share out the time that it
 * really ran, as its reports have it, some dozens at a time.
 */
#pragma once

#include "base/table.h"
#include "pipeline/time/untimed_stack.h"

struct run_time {
	struct untimed_stacks *stacks;
	struct table threads; /* by tid */
	uint64_t start_ns, period_ns;
	uint64_t ownerless_ns; /* of threads that no sample has described */
};

void run_time_init(struct run_time *runs, struct untimed_stacks *stacks);
void run_time_done(struct run_time *runs);

/* Each takes its kind: a sample of the CPU, that of a wait, and a report. */
void run_time_add_sample(struct run_time *runs, const struct traced_sample *sample);
void run_time_see_wait(struct run_time *runs, const struct traced_sample *sample);
void run_time_report(struct run_time *runs, const struct event *report, uint64_t limit_ns);

/* Writes all time up to end_ns. */
void run_time_settle(struct run_time *runs, uint64_t end_ns);

/* As wait_time_forget_gone(). A thread that never left its CPU has no last report either. */
void run_time_forget_gone(struct run_time *runs);

void run_time_move(struct run_time *runs, struct copier *copier);

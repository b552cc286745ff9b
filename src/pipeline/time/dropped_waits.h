/*
 * Times the waits whose stacks found no room, so that their time is counted as lost. A thread has
 * one small entry at most, and only while it has one in the BPF map, whose size is the limit.
 */
#pragma once

#include "base/table.h"
#include "pipeline/traced_sample.h"

struct dropped_waits {
	struct table threads; /* by wait.thread */
	uint64_t ns;
};

void dropped_waits_init(struct dropped_waits *waits);
void dropped_waits_done(struct dropped_waits *waits);

void dropped_waits_open(struct dropped_waits *waits, const struct traced_sample *sample);

/* These three are as their namesakes in wait_time.h. */
void dropped_waits_report(struct dropped_waits *waits, const struct wait_report *report,
			  uint64_t limit_ns);
void dropped_waits_settle(struct dropped_waits *waits, uint64_t end_ns);
void dropped_waits_forget_gone(struct dropped_waits *waits);

/* For a thread that has gone on to another wait. */
void dropped_waits_forget(struct dropped_waits *waits, uint64_t thread);

/* Reports the processes that ended badly: all in the summary, and in the log at a bounded rate. */
#pragma once

#include "event/event.h"
#include "profile/summary.h"
#include "runtime/runtime.h"

/* Starts zeroed. */
struct exit_report {
	bool is_silent; /* so the log is told only of the notable ones */
	uint64_t paid_until_ns;
	uint64_t unlogged;
};

void exit_report_add(struct exit_report *report, const struct event *exit,
		     const struct runtime_remains *remains, struct summary *summary);

/* Says how many were left out of the log. */
void exit_report_flush(struct exit_report *report);

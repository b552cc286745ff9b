/* Waits are timed for a moment longer than a run lasts, until the last sweep has seen them. */
#pragma once

#include "event/event.h"

/* Of a sum in a report, the part before limit_ns, if it was spread evenly. */
static inline uint64_t report_part_before(const struct event *report, uint64_t ns,
					  uint64_t limit_ns)
{
	uint64_t from_ns = report->wait_report.from_ns;
	uint64_t until_ns = report->wait_report.until_ns ?: report->time_ns;

	if (until_ns <= limit_ns)
		return ns;
	if (from_ns >= limit_ns)
		return 0;
	return (uint64_t)((double)ns * (double)(limit_ns - from_ns) / (double)(until_ns - from_ns));
}

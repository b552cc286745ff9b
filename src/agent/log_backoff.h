/*
 * Spaces out the log lines about a trouble that may last for weeks: the first is due at once, and
 * the pauses double from a minute to six hours. It starts zeroed.
 */
#pragma once

#include <stdbool.h>

#include "base/clock.h"
#include "base/macros.h"

#define LOG_BACKOFF_FIRST_PAUSE_NS (60 * NS_PER_S)
#define LOG_BACKOFF_LONGEST_PAUSE_NS (360 * LOG_BACKOFF_FIRST_PAUSE_NS)

struct log_backoff {
	uint64_t next_ns, pause_ns;
};

static inline bool log_backoff_is_due(struct log_backoff *log_backoff, uint64_t now_ns)
{
	if (now_ns < log_backoff->next_ns)
		return false;
	/* After a long peace, it is a new trouble. */
	if (!log_backoff->pause_ns || now_ns > log_backoff->next_ns + LOG_BACKOFF_LONGEST_PAUSE_NS)
		log_backoff->pause_ns = LOG_BACKOFF_FIRST_PAUSE_NS;
	else
		log_backoff->pause_ns =
			MIN(2 * log_backoff->pause_ns, LOG_BACKOFF_LONGEST_PAUSE_NS);
	log_backoff->next_ns = now_ns + log_backoff->pause_ns;
	return true;
}

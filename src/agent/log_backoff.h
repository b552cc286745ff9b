/*
 * Spaces out the log lines about a trouble that may last for weeks: the first is due at once, and
 * the pauses double from a minute to six hours. It starts zeroed.
 */
#pragma once

#include <stdbool.h>

#include "base/clock.h"
#include "base/macros.h"

#define NAGGING_FIRST_PAUSE_NS (60 * NS_PER_S)
#define NAGGING_LONGEST_PAUSE_NS (360 * NAGGING_FIRST_PAUSE_NS)

struct nagging {
	uint64_t next_ns, pause_ns;
};

static inline bool nagging_is_due(struct nagging *nagging, uint64_t now_ns)
{
	if (now_ns < nagging->next_ns)
		return false;
	/* After a long peace, it is a new trouble. */
	if (!nagging->pause_ns || now_ns > nagging->next_ns + NAGGING_LONGEST_PAUSE_NS)
		nagging->pause_ns = NAGGING_FIRST_PAUSE_NS;
	else
		nagging->pause_ns = MIN(2 * nagging->pause_ns, NAGGING_LONGEST_PAUSE_NS);
	nagging->next_ns = now_ns + nagging->pause_ns;
	return true;
}

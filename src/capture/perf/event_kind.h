/* The hardware and software events that can be sampled, under perf's names. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* How an event's rate relates to CPU time, which decides how a frequency becomes a period. */
enum event_pace {
	PACE_CLOCK, /* counts nanoseconds */
	PACE_STEADY, /* runs whenever a CPU does, at a rate that can be measured */
	PACE_IRREGULAR,
};

struct event_kind {
	const char *name; /* borrowed from the caller */
	uint32_t type;
	uint64_t config;
	enum event_pace pace;
};

bool event_kind_find(const char *name, struct event_kind *out);

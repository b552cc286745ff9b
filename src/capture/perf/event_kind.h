/* The hardware and software events that can be sampled, under perf's names. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/nearest.h"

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

/* Whether it is sure to work once it opens, though no test can make it fire. */
bool event_kind_may_be_rare(const struct event_kind *kind);

void event_kind_list(struct nearest *nearest);

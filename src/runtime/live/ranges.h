/* What is known of a process's generated code, by address. No range overlaps another. */
#pragma once

#include <stdint.h>

#include "base/vector.h"

struct live_range {
	uint64_t start, end;
	void *code;
};

/* Starts zeroed, and ends with vector_done(). */
struct live_ranges {
	struct live_range *items; /* as in VECTOR() */
	size_t count, capacity;
};

/* The code there, or NULL. */
void *live_ranges_find(const struct live_ranges *ranges, uint64_t pc);

/* Those that it overlaps are gone from the process. on_displaced may be NULL. */
void live_ranges_put(struct live_ranges *ranges, struct live_range range,
		     void (*on_displaced)(void *code));

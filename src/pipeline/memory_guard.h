/*
 * Evicts caches when the memory budget runs short, so that few requests have to be refused.
 * It starts zeroed, and belongs to the thread that unwinds.
 *
 * A cache joins the budget in two steps: it asks memory_budget_allows() before it grows by much,
 * and it is added here with a function that frees what can be had again.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vector.h"

/* Frees about that many bytes, or all it can. Returns whether there was anything to free. */
typedef bool memory_evictor(void *cache, size_t bytes);

struct guarded_cache {
	memory_evictor *evict;
	void *cache;
	bool is_last_resort; /* evicted only when there is no room at all */
};

struct memory_guard {
	VECTOR(struct guarded_cache) caches; /* the cheapest to lose first */
	uint64_t next_look_ns, next_trim_ns;
};

void memory_guard_add(struct memory_guard *guard, struct guarded_cache cache);
void memory_guard_done(struct memory_guard *guard);

/* Call it often, when nothing points into a cache. Returns how many caches it evicted from. */
unsigned int memory_guard_check(struct memory_guard *guard);

/*
 * The limit on this process's resident memory, judged by the kernel's figure and not by our own
 * sums. Whoever is about to grow asks first, and does without if refused; small allocations need
 * not ask, since a margin is kept for them. Without a limit, every answer is yes, at no cost.
 * Any thread may call these.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct memory_limits {
	size_t detail_bytes; /* tables, caches and profiles may raise resident memory to this */
	size_t event_bytes; /* and events on their way, to this */
	size_t shared_bytes; /* what is left for detail once the fixed costs are paid */
};

/* Before other threads ask. All zeros lifts the limit. Returns 0 or -errno. */
int memory_budget_set(struct memory_limits limits);
bool memory_budget_is_limited(void);

/* The most that one kind of thing should hold: that part of what is shared, and up to max_bytes. */
size_t memory_budget_share(unsigned int one_in, size_t max_bytes);

/* Ask just before using that much more. Nothing has to be given back but the memory itself. */
bool memory_budget_allows(size_t bytes);

/* The same, for what will be needed later and cannot be refused then. *promise starts at 0. */
void memory_budget_promise(size_t *promise, size_t bytes);

/* What could be allowed now, as of a recent measurement or a new one; SIZE_MAX without a limit. */
size_t memory_budget_room(void);
size_t memory_budget_measure_room(void);

/* By how much the events that wait must shrink. */
size_t memory_budget_event_excess(void);

/* The largest request that was refused since the last call, or 0. */
size_t memory_budget_take_wanted(void);

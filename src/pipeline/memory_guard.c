#include "pipeline/memory_guard.h"

#include <malloc.h>

#include "base/clock.h"
#include "base/memory_budget.h"

/* When less than this part of the shared memory is free, eviction frees twice as much. */
#define LOW_ONE_IN 8
#define LAST_RESORT_BYTES (512 * KIB)
/* Reading tables again costs CPU time, so a limit that is too tight loses detail instead. */
#define EVICTION_INTERVAL_NS (100 * NS_PER_MS)
/* Samples come in batches of up to a second, so a batch may use that second's evictions at once. */
#define EVICTION_CREDIT_NS NS_PER_S
#define TRIM_INTERVAL_NS (10 * NS_PER_S)

void memory_guard_add(struct memory_guard *guard, struct guarded_cache cache)
{
	vector_push(&guard->caches, cache);
}

void memory_guard_done(struct memory_guard *guard)
{
	vector_done(&guard->caches);
}

static size_t trim_and_measure(void)
{
	malloc_trim(0);
	return memory_budget_measure_room();
}

static unsigned int evict(struct memory_guard *guard, size_t room, size_t goal)
{
	unsigned int evictions = 0;

	vector_for_each(entry, &guard->caches) {
		if (room >= (entry->is_last_resort ? LAST_RESORT_BYTES : goal) ||
		    !entry->evict(entry->cache, goal - MIN(goal, room)))
			continue;
		evictions++;
		room = trim_and_measure();
	}
	return evictions;
}

unsigned int memory_guard_check(struct memory_guard *guard)
{
	if (!memory_budget_is_limited())
		return 0;

	uint64_t now_ns = clock_now_ns();
	if (now_ns < guard->next_look_ns)
		return 0;

	size_t low = memory_budget_share(LOW_ONE_IN, SIZE_MAX);
	size_t wanted = memory_budget_take_wanted();
	size_t needed = MAX(low, wanted);
	if (memory_budget_room() >= needed && now_ns < guard->next_trim_ns)
		return 0;

	size_t room = trim_and_measure();
	unsigned int evictions = room < needed ? evict(guard, room, needed + low) : 0;

	guard->next_look_ns = MAX(guard->next_look_ns, now_ns - MIN(now_ns, EVICTION_CREDIT_NS)) +
			      EVICTION_INTERVAL_NS + (clock_now_ns() - now_ns);
	guard->next_trim_ns = now_ns + TRIM_INTERVAL_NS;
	return evictions;
}

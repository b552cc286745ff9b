#include "recorder/memory_plan.h"

#include <errno.h>
#include <inttypes.h>
#include <malloc.h>
#include <sys/prctl.h>

#include "base/memory_budget.h"
#include "pipeline/walker.h"

/* Our code, stacks and caches of fixed size, and the kernel's symbols. */
#define FIXED_BYTES (16 * MIB)
#define MIN_SHARED_BYTES (8 * MIB)
/* For what is allocated without asking, between two measurements. */
#define MARGIN_BYTES (2 * MIB)
/* On a large host, the rings are not all full at once: each is drained at a quarter. */
#define MAX_BATCH_RESERVE (10 * MIB)
/* Events that wait have a sixteenth to themselves, and whatever else is free. */
#define BACKLOG_ONE_IN 16
#define MAX_BACKLOG_RESERVE (16 * MIB)

/* Processes, stacks and maps all grow with the CPUs. */
#define SMALL_HOST_CPUS 32
#define SMALL_HOST_BYTES (128 * MIB)
#define BYTES_PER_FURTHER_CPU (3 * MIB)
/* Over two seconds of typical samples at 99 Hz, which is how long a job may hold them up. */
#define BACKLOG_BYTES_PER_CPU MIB
#ifndef CPUS_PER_LANE /* the build that looks for races has more lanes */
#define CPUS_PER_LANE 32
#endif
#define WIDE_HEAP_BYTES (SMALL_HOST_CPUS * BACKLOG_BYTES_PER_CPU)
#define WIDENING_BLOCK_BYTES (120 * KIB) /* too small to get a mapping of its own */
#define RULE_CACHE_BYTES MIB
#define MAX_RULE_CACHE_BYTES (16 * MIB)

void memory_plan_tune_allocator(void)
{
	/* Each I/O thread would otherwise keep a heap at its own peak. */
	mallopt(M_ARENA_MAX, 1);
	/* Left alone, these two rise with the largest block that was ever freed. */
	mallopt(M_MMAP_THRESHOLD, 256 * KIB);
	mallopt(M_TRIM_THRESHOLD, MIB);
	/* A huge page makes one touched byte cost 2 MiB. */
	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
}

/*
 * glibc widens a thread's own heap by an mprotect() for each block, which waits for every other
 * thread's page faults. It keeps the width, and gives the pages back. Under a limit, all threads
 * share the main heap, which grows in large steps.
 */
void memory_plan_widen_own_heap(void)
{
	void *volatile blocks[WIDE_HEAP_BYTES / WIDENING_BLOCK_BYTES];

	if (memory_budget_is_limited())
		return;
	for (size_t i = 0; i < ARRAY_SIZE(blocks); i++)
		blocks[i] = xmalloc(WIDENING_BLOCK_BYTES);
	for (size_t i = 0; i < ARRAY_SIZE(blocks); i++)
		free(blocks[i]);
}

size_t memory_plan_backlog_bytes(int cpu_count)
{
	return MAX(cpu_count, SMALL_HOST_CPUS) * BACKLOG_BYTES_PER_CPU;
}

size_t memory_plan_lanes(int cpu_count)
{
	return memory_budget_share(16 * RULE_CACHE_BYTES,
				   MIN(howmany(cpu_count, CPUS_PER_LANE), WALKER_MAX_LANES));
}

unsigned int memory_plan_cache_doublings(int cpu_count)
{
	size_t max_bytes =
		memory_budget_share(8 + 8 * memory_plan_lanes(cpu_count), MAX_RULE_CACHE_BYTES);
	unsigned int doublings = 0;

	while (SMALL_HOST_CPUS << doublings < cpu_count &&
	       RULE_CACHE_BYTES << (doublings + 1) <= max_bytes)
		doublings++;
	return doublings;
}

static size_t margin_bytes(struct capture_memory capture)
{
	return MARGIN_BYTES + MIN(capture.batch_bytes, MAX_BATCH_RESERVE);
}

static size_t minimum_bytes(struct capture_memory capture)
{
	size_t needed = FIXED_BYTES + MIN_SHARED_BYTES + margin_bytes(capture);

	return roundup(MAX(needed, capture.loading_peak_bytes) + capture.map_bytes, MIB);
}

int memory_plan_default(int cpu_count, uint64_t cgroup_bytes, struct capture_memory capture,
			size_t *max_bytes, struct error *err)
{
	size_t further_cpus = MAX(cpu_count, SMALL_HOST_CPUS) - SMALL_HOST_CPUS;
	size_t wanted = SMALL_HOST_BYTES + further_cpus * BYTES_PER_FURTHER_CPU;
	size_t minimum = minimum_bytes(capture);

	/* A small host seldom uses its minimum, which is mostly reserves. A large one's is maps. */
	if (minimum > MAX(cgroup_bytes, SMALL_HOST_BYTES))
		return error_set(err, -ENOMEM,
				 "the memory cgroup allows %" PRIu64
				 " MiB, and this host needs at least %zu MiB; raise its limit",
				 cgroup_bytes / MIB, minimum / MIB);

	/* A cgroup is also charged for the page cache, and for the kernel's side of open files. */
	*max_bytes = MAX(minimum, MIN(wanted, cgroup_bytes / 4 * 3));
	return 0;
}

int memory_plan_apply(size_t max_bytes, struct capture_memory capture, struct error *err)
{
	size_t margin = margin_bytes(capture), minimum = minimum_bytes(capture);

	if (max_bytes < minimum)
		return error_usage(
			err, -ENOMEM,
			"--max-memory is too small: with these options on this host, give at least %zuM",
			minimum / MIB);

	size_t own = max_bytes - capture.map_bytes - margin;
	size_t backlog = MIN(own / BACKLOG_ONE_IN, MAX_BACKLOG_RESERVE);
	int rc = memory_budget_set((struct memory_limits){
		.event_bytes = own + capture.mirrored_bytes,
		.detail_bytes = own + capture.mirrored_bytes - backlog,
		.shared_bytes = own - backlog - FIXED_BYTES,
	});

	return rc < 0 ? error_sys(err, rc, "measure our memory for --max-memory") : 0;
}

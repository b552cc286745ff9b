/* Fits memory to the host, and turns --max-memory into the limits of base/memory_budget.h. */
#pragma once

#include "base/error.h"
#include "capture/capture.h"

/* Makes malloc() keep little that is free. Call it before any thread starts. */
void memory_plan_tune_allocator(void);

/* For the thread that reads the rings, which must not wait for the others as its heap grows. */
void memory_plan_widen_own_heap(void);

/* A limit that is too small is a usage error, which gives the least that will do. */
int memory_plan_apply(size_t max_bytes, struct capture_memory capture, struct error *err);

/* The most that events may take while they wait to be unwound. */
size_t memory_plan_backlog_bytes(int cpu_count);

/* More CPUs run more code. Ask once the limit, if any, has been applied. */
unsigned int memory_plan_cache_doublings(int cpu_count);

/* The agent's limit if it is given none. Fails if even the least would not fit in its cgroup. */
int memory_plan_default(int cpu_count, uint64_t cgroup_bytes, struct capture_memory capture,
			size_t *max_bytes, struct error *err);

/* How many samples are to be walked at once. Each lane has a cache of rules. */
size_t memory_plan_lanes(int cpu_count);

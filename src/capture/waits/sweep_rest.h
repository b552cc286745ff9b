/* The pause that a sweep earns. Only a cut may sweep before it ends. */
#pragma once

#include "base/clock.h"
#include "base/macros.h"

/* Sweeps take a fiftieth of a CPU at most, unless they would be more than a second apart. */
#define SWEEP_REST_PER_CPU_TIME 50
#define SWEEP_MAX_REST_NS NS_PER_S
/* Rest is saved up, so that a rare stall is found even right after a sweep. */
#define SWEEP_MAX_SAVED_REST_NS (4 * NS_PER_S)

/* After a sweep that began at now_ns and took cpu_ns. */
static inline uint64_t sweep_rest_end_ns(uint64_t last_end_ns, uint64_t now_ns, uint64_t cpu_ns)
{
	uint64_t start_ns = MAX(last_end_ns, now_ns - MIN(now_ns, SWEEP_MAX_SAVED_REST_NS));

	return MIN(start_ns + MIN(SWEEP_REST_PER_CPU_TIME * cpu_ns, SWEEP_MAX_REST_NS),
		   now_ns + SWEEP_MAX_REST_NS);
}

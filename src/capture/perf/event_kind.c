#include "capture/perf/event_kind.h"

#include <linux/perf_event.h>
#include <stdio.h>
#include <string.h>

#include "base/macros.h"

#define HARDWARE(name, config, pace)                                   \
	{                                                              \
		name, PERF_TYPE_HARDWARE, PERF_COUNT_HW_##config, pace \
	}
#define SOFTWARE(name, config, pace)                                   \
	{                                                              \
		name, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##config, pace \
	}

static const struct event_kind kinds[] = {
	HARDWARE("cycles", CPU_CYCLES, PACE_STEADY),
	HARDWARE("cpu-cycles", CPU_CYCLES, PACE_STEADY),
	HARDWARE("ref-cycles", REF_CPU_CYCLES, PACE_STEADY),
	HARDWARE("bus-cycles", BUS_CYCLES, PACE_STEADY),
	HARDWARE("instructions", INSTRUCTIONS, PACE_STEADY),
	HARDWARE("branches", BRANCH_INSTRUCTIONS, PACE_STEADY),
	HARDWARE("branch-instructions", BRANCH_INSTRUCTIONS, PACE_STEADY),
	HARDWARE("branch-misses", BRANCH_MISSES, PACE_IRREGULAR),
	HARDWARE("cache-references", CACHE_REFERENCES, PACE_IRREGULAR),
	HARDWARE("cache-misses", CACHE_MISSES, PACE_IRREGULAR),
	HARDWARE("stalled-cycles-frontend", STALLED_CYCLES_FRONTEND, PACE_IRREGULAR),
	HARDWARE("idle-cycles-frontend", STALLED_CYCLES_FRONTEND, PACE_IRREGULAR),
	HARDWARE("stalled-cycles-backend", STALLED_CYCLES_BACKEND, PACE_IRREGULAR),
	HARDWARE("idle-cycles-backend", STALLED_CYCLES_BACKEND, PACE_IRREGULAR),
	SOFTWARE("cpu-clock", CPU_CLOCK, PACE_CLOCK),
	SOFTWARE("task-clock", TASK_CLOCK, PACE_CLOCK),
	SOFTWARE("page-faults", PAGE_FAULTS, PACE_IRREGULAR),
	SOFTWARE("faults", PAGE_FAULTS, PACE_IRREGULAR),
	SOFTWARE("minor-faults", PAGE_FAULTS_MIN, PACE_IRREGULAR),
	SOFTWARE("major-faults", PAGE_FAULTS_MAJ, PACE_IRREGULAR),
	SOFTWARE("context-switches", CONTEXT_SWITCHES, PACE_IRREGULAR),
	SOFTWARE("cs", CONTEXT_SWITCHES, PACE_IRREGULAR),
	SOFTWARE("cgroup-switches", CGROUP_SWITCHES, PACE_IRREGULAR),
	SOFTWARE("cpu-migrations", CPU_MIGRATIONS, PACE_IRREGULAR),
	SOFTWARE("migrations", CPU_MIGRATIONS, PACE_IRREGULAR),
	SOFTWARE("alignment-faults", ALIGNMENT_FAULTS, PACE_IRREGULAR),
	SOFTWARE("emulation-faults", EMULATION_FAULTS, PACE_IRREGULAR),
	SOFTWARE("dummy", DUMMY, PACE_IRREGULAR),
};

/* Such as LLC-load-misses. The lists are in the order of the kernel's numbers. */
static bool find_cache_event(const char *name, struct event_kind *out)
{
	static const char *const caches[] = { "L1-dcache", "L1-icache", "LLC", "dTLB",
					      "iTLB",	   "branch",	"node" };
	static const char *const accesses[][2] = { { "loads", "load-misses" },
						   { "stores", "store-misses" },
						   { "prefetches", "prefetch-misses" } };

	for (size_t cache = 0; cache < ARRAY_SIZE(caches); cache++) {
		for (size_t i = 0; i < 2 * ARRAY_SIZE(accesses); i++) {
			char candidate[32];

			snprintf(candidate, sizeof(candidate), "%s-%s", caches[cache],
				 accesses[i / 2][i % 2]);
			if (strcmp(candidate, name) != 0)
				continue;
			*out = (struct event_kind){ name, PERF_TYPE_HW_CACHE,
						    cache | i / 2 << 8 | i % 2 << 16,
						    PACE_IRREGULAR };
			return true;
		}
	}
	return false;
}

bool event_kind_find(const char *name, struct event_kind *out)
{
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		if (strcmp(kinds[i].name, name) == 0) {
			*out = kinds[i];
			return true;
		}
	}
	return find_cache_event(name, out);
}

bool event_kind_may_be_rare(const struct event_kind *kind)
{
	return kind->type == PERF_TYPE_SOFTWARE && kind->pace == PACE_IRREGULAR &&
	       kind->config != PERF_COUNT_SW_DUMMY;
}

void event_kind_list(struct nearest *nearest)
{
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		nearest_consider(nearest, kinds[i].name);
}

/*
 * Finds out whether an event really delivers samples: a virtual PMU can open, count, and never
 * interrupt. The calling thread makes the load itself, so an idle host passes.
 */
#pragma once

#include "capture/bpf/programs.h"
#include "capture/perf/event_kind.h"

struct probe_result {
	const char *failure; /* NULL if samples came */
	uint64_t events_per_second; /* under the load; 0 if it was not measured */
};

/* Nothing else may be running the sampler on this CPU. */
struct probe_result event_probe(const struct event_kind *kind, const struct programs *programs);

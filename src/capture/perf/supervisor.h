/*
 * Keeps the events working for as long as the run lasts. A CPU that goes offline kills its events
 * for good, a virtual PMU can fall silent, and the kernel throttles what takes too long.
 * It belongs to the thread that drains the rings.
 */
#pragma once

#include "capture/perf/sampling.h"
#include "capture/perf/side_band.h"

#define SUPERVISOR_INTERVAL_NS (250 * NS_PER_MS)

struct supervisor;

/* Borrows all four. */
struct supervisor *supervisor_new(struct programs *programs, struct sampling *sampling,
				  struct side_band *side_band, const struct cpu_choice *choice);
void supervisor_free(struct supervisor *supervisor);

/*
 * Call it every SUPERVISOR_INTERVAL_NS while sampling. It appends an EVENT_GAP if a CPU was not
 * watched for a while, and fails if no event works any more.
 */
int supervisor_check(struct supervisor *supervisor, struct event_list *events, struct error *err);

/* Since the start. Idle CPUs have no part in it. */
struct throttling {
	uint64_t ns; /* for which the kernel held samples back, summed over the CPUs */
	uint64_t task_runs; /* the samples that it let through */
};

struct throttling supervisor_throttling(const struct supervisor *supervisor);

/* Of the samples that were due in between; 0 if that is negligible. */
double supervisor_share_throttled(const struct supervisor *supervisor, struct throttling from,
				  struct throttling to);

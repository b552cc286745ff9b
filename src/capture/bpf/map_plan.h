/* Works out the BPF programs' settings and the sizes of their maps from the options. */
#pragma once

#include "base/error.h"
#include "bpf/records.h"
#include "capture/options.h"
#include "capture/probes/probe_event.h"

/* The stacks of waits that a CPU may take in a second, for each hertz of the frequency. */
#define WAIT_STACKS_PER_SAMPLE 4

struct map_plan {
	struct settings settings;
	uint32_t cpu_count;
	bool samples_cpu;
	struct probe_event probe;
	uint32_t builder_count, builder_bytes;
	uint32_t ring_count, ring_bytes; /* of samples */
	uint32_t lifecycle_ring_bytes;
	uint32_t repeat_entries, thread_entries, script_file_entries;
	uint32_t wait_cpu_entries, wait_thread_entries;
	uint32_t heap_call_entries; /* 0 in other modes */
};

/* The frequency, or a guess at what a period gives. */
uint64_t map_plan_rate_hz(const struct capture_options *options);

/* Fails if a filter is wrong. Needs no privilege. */
int map_plan_make(const struct capture_options *options, int cpu_count, struct map_plan *plan,
		  struct error *err);

/* The most that a record takes without script frames. */
size_t map_plan_native_record_bytes(const struct settings *settings);

/* Of all but the small maps of fixed size. */
size_t map_plan_bytes(const struct map_plan *plan);

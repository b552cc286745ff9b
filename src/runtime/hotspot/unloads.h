/*
 * When a JVM last unloaded classes or code, by its own counters. Their memory is soon used again,
 * so what is first read after an unloading says nothing about a sample from before it. Where the
 * counters cannot be had, an unloading is taken to have happened just now.
 */
#pragma once

#include "proc/remote_memory.h"

#define HOTSPOT_UNLOAD_COUNTERS 3
#define HOTSPOT_SWEEPS_TO_FREE 3

struct hotspot_exports;
struct hotspot_vm;

/* No method, and no compiled code, that has run since these times has so far been freed; or 0. */
struct hotspot_unload_times {
	uint64_t methods_ns, code_ns;
};

struct hotspot_unloads {
	/*
	 * That of unloaded classes, and then that of the searches for unused code, or else those of
	 * collections. None if the first is missing.
	 */
	struct remote_span counters[HOTSPOT_UNLOAD_COUNTERS];
	size_t counter_count;
	uint64_t counts[HOTSPOT_UNLOAD_COUNTERS];
	enum {
		HOTSPOT_BY_COLLECTIONS,
		HOTSPOT_BY_MARKINGS,
		HOTSPOT_BY_SWEEPS
	} frees_code;
	uint64_t epoch, search_seen_ns; /* the last search to begin had done so by then */
	uint64_t sweeps_seen_ns[HOTSPOT_SWEEPS_TO_FREE]; /* the same for sweeps, latest first */
	uint64_t polled_ns;
	struct hotspot_unload_times last;
};

/* Finds and reads the counters, once the JVM has started. What they show may be a moment old. */
void hotspot_unloads_init(struct hotspot_vm *vm, const struct hotspot_exports *exports);

struct hotspot_unload_times hotspot_unloads_poll(struct hotspot_vm *vm);

/* Looks now and then, so that an unloading long ago is not taken for a recent one. */
void hotspot_unloads_follow(struct hotspot_vm *vm);

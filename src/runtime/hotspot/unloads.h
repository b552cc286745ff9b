/*
 * When a JVM last unloaded classes or code, by its own counters. Their memory is soon used again,
 * so what is first read after an unloading says nothing about a sample from before it. Where the
 * counters cannot be had, an unloading is taken to have happened just now.
 */
#pragma once

#include "proc/remote_memory.h"

#define HOTSPOT_UNLOAD_COUNTERS 3

struct hotspot_vm;

/* Times after which the JVM has so far freed no method, and no compiled code; or 0. */
struct hotspot_unload_times {
	uint64_t methods_ns, code_ns;
};

struct hotspot_unloads {
	/* That of unloaded classes, and then those of collections. None if the first is missing. */
	struct remote_span counters[HOTSPOT_UNLOAD_COUNTERS];
	size_t counter_count;
	uint8_t counts[HOTSPOT_UNLOAD_COUNTERS * sizeof(uint64_t)];
	uint64_t polled_ns;
	struct hotspot_unload_times last;
};

/* Finds and reads the counters, once the JVM has started. What they show may be a moment old. */
void hotspot_unloads_init(struct hotspot_vm *vm);

struct hotspot_unload_times hotspot_unloads_poll(struct hotspot_vm *vm);

/* Looks now and then, so that an unloading long ago is not taken for a recent one. */
void hotspot_unloads_follow(struct hotspot_vm *vm);

/*
 * Finds the counters that a JVM keeps for jstat. Under -XX:-UsePerfData most do not exist, but
 * those of class loading are still kept, on the C heap, for java.lang.management.
 */
#pragma once

#include <stdint.h>

struct hotspot_vm;

/* Each returns the address of the counter's 64 bits, or 0. */
uint64_t hotspot_counter_in_perf_data(struct hotspot_vm *vm, const char *name);

/* Reads up to a few thousand pages. */
uint64_t hotspot_counter_on_heap(struct hotspot_vm *vm, const char *name);

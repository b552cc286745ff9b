/*
 * Perf's own reports of new executable mappings, execs and kernel code, from a `dummy` event on
 * each CPU. Unless it is muted, every mapping wakes the reader. One thread drains it.
 */
#pragma once

#include "base/cleanup.h"
#include "base/error.h"
#include "event/event.h"

struct side_band;

/* Adds its descriptors to epoll_fd. */
int side_band_open(int epoll_fd, struct side_band **out, struct error *err);
void side_band_free(struct side_band *side_band);
DEFINE_AUTO(struct side_band *, side_band_free)

/*
 * Appends what has arrived, with an EVENT_GAP for each ring that may have overflowed. Returns the
 * number of records, which in a flood is far more than that of the events.
 */
size_t side_band_drain(struct side_band *side_band, struct event_list *events);

/* While muted, only a ring that is filling up wakes the reader. */
void side_band_set_muted(struct side_band *side_band, bool is_muted);

/* Borrowed, or -1. Another event on that CPU can send its reports of throttling there. */
int side_band_ring_fd(const struct side_band *side_band, int cpu);

/* While processes ran, summed over the CPUs. From any thread. */
uint64_t side_band_throttled_ns(const struct side_band *side_band);

/* False once the CPU has been offline. It interrupts that CPU. */
bool side_band_is_alive(struct side_band *side_band, int cpu);

/* Appends what was left in the old ring. */
int side_band_reopen(struct side_band *side_band, int cpu, struct event_list *events,
		     struct error *err);

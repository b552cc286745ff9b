/*
 * The events that have been read from the rings, and wait for their batch to be cut. A batch is cut
 * at 1 MiB, but only between two readings, and a sweep of all threads makes many. Past a bound,
 * samples are dropped and counted, and the other events give way to a gap. It starts zeroed, and
 * belongs to the thread that drains, but for dropped_samples.
 */
#pragma once

#include <stdatomic.h>

#include "event/event.h"

#define PENDING_BATCH_BYTES MIB
#define PENDING_UNCHECKED_BYTES (4 * MIB) /* are kept, however tight memory is */

struct pending {
	struct event_list events;
	size_t new_bytes; /* since the last batch */
	size_t next_look_bytes;
	bool is_full;
	atomic_uint_fast64_t dropped_samples;
};

/* Takes the event, and returns whether it is kept whole. Reports of waits always are. */
bool pending_add(struct pending *pending, struct event *event);

/* Moves the events up to horizon_ns into batch, in their order. */
void pending_cut(struct pending *pending, uint64_t horizon_ns, struct event_list *batch);

/*
 * From the counts of one of Go's buckets to the amounts that they stand for.
 *
 * An object is known to be garbage only two collections after it was made, and until then the
 * garbage may be as large as the live heap. So newer objects are taken to survive in the same
 * share as those that were judged during the run. If none was, all that is not freed is in use: a
 * function that made only garbage before may be the one that leaks now. Go does not say which
 * object it has freed, so in a process that ran before we came, what is in use is the growth.
 */
#pragma once

#include "event/heap.h"

struct go_counts {
	struct go_objects {
		uint64_t allocations, frees;
	} judged, all;
};

/* A HEAP_TALLY of what came after `first`, without its block. The rate is above 0. */
struct heap_change go_tally(struct go_counts first, struct go_counts now, uint64_t object_bytes,
			    int64_t rate);

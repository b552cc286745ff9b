/* The part of a profile that a question is about: a time, some owners, and long waits. */
#pragma once

#include "profile/grouping.h"
#include "profile/selector.h"

struct excerpt {
	struct time_range range; /* a profile without times is taken whole */
	const struct selector *selector;
	struct grouping grouping; /* new root frames, unless it is empty */
	uint64_t min_wait_us; /* needs times */
	bool labels_host; /* so that it can be merged with other hosts' */
	bool drops_addresses; /* which only some formats show, and which keep stacks apart */
	bool drops_times; /* once they have served to cut it */
};

/* Whether excerpt_of() would give anything but a copy. */
bool excerpt_changes(const struct excerpt *excerpt, const struct profile *profile);

struct profile *excerpt_of(const struct excerpt *excerpt, const struct profile *profile);

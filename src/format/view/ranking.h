/* Sums by name, in a tree, from which the heaviest are picked. It starts zeroed. */
#pragma once

#include "base/intern.h"
#include "format/view/function_totals.h"

#define RANKING_TOP UINT32_MAX

struct ranked {
	const char *name;
	uint32_t id, parent;
	uint64_t count, before;
	struct wait_tally waits;
};

struct ranking {
	struct intern keys;
	VECTOR(struct ranked) entries; /* by id */
};

struct ranked_list {
	struct ranked *items; /* as in VECTOR() */
	size_t count, capacity;
};

/* Adds the stack's counts, and returns the entry's id. */
uint32_t ranking_add(struct ranking *ranking, uint32_t parent, const char *name,
		     struct stack stack);
void ranking_done(struct ranking *ranking);

/* Its count; in a diff its change, of which one that noise explains is less than any other. */
double ranked_weight(const struct profile_info *info, const struct ranked *entry);

/* Heaviest first. */
struct ranked_list ranking_children(const struct ranking *ranking, const struct profile_info *info,
				    uint32_t parent);

/* The gate of a diff: which functions' totals have grown, beyond what noise can explain. */
#pragma once

#include "format/filter.h"

struct grown_function {
	char *name;
	uint64_t before, after;
};

struct growth {
	VECTOR(struct grown_function) functions; /* the surest first */
	size_t judged_count, unsure_count; /* the second passed the limit, but maybe by chance */
	bool has_few_samples, has_idle_pattern;
	double least_percent; /* that could have been told from noise, in any of the judged */
};

/*
 * The diff must know its noise. It judges the functions that `chosen` matches, or if that has no
 * pattern all with a name, since an address changes with each build. Two profiles of the same
 * program fail one time in 200 at most.
 */
struct growth growth_find(const struct profile *diff, const struct filter *chosen, double percent);
void growth_done(struct growth *growth);

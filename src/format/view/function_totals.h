/*
 * The time in each function of a profile. All lines of a function count as one. Every wait ends in
 * the scheduler, so it counts as self time of the innermost user function. The functions of a
 * waker did not wait, and get none of it.
 */
#pragma once

#include "base/intern.h"
#include "profile/profile.h"

/* Time at some place, and in all that it calls. Only a diff has a before. */
struct frame_tally {
	uint64_t self, total;
	uint64_t self_before, total_before;
	uint64_t off_cpu; /* of total */
};

/* In a scaled diff, a change that may be due to rounding alone becomes none. */
void frame_tally_ignore_rounding(struct frame_tally *tally, const struct profile_info *info);

/* Both are 0 in a profile without times. */
struct wait_tally {
	uint64_t count, longest_us;
};

void wait_tally_add(struct wait_tally *sum, struct wait_tally more);
struct wait_tally *wait_tallies_of_stacks(const struct profile *profile); /* by id; from malloc() */

struct function_total {
	const char *name; /* printable, and with the suffix of its kind: "vfs_read_[k]" */
	enum frame_kind kind;
	bool unnamed;
	struct frame_tally tally; /* a stack counts once, however often it has the function */
	struct wait_tally waits; /* within its total */
};

struct function_totals {
	VECTOR(struct function_total) functions;
	uint64_t sum, sum_before, sum_off_cpu;
	struct wait_tally waits;
	struct intern names;
	uint32_t *of_frame; /* places in functions, by frame id, until they are sorted */
};

enum function_order {
	BY_SELF,
	BY_TOTAL
};

void function_totals_init(struct function_totals *totals, const struct profile *profile);
void function_totals_done(struct function_totals *totals);

/* The time of that order; in a diff, by how much it changed either way. */
uint64_t function_weight(const struct function_total *function, enum function_order order);

/* Heaviest first. */
void function_totals_sort(struct function_totals *totals, enum function_order order);

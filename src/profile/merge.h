/* Adds up profiles, which may count in different units. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

/* A profile, and the sum of its counts. */
struct tally {
	struct profile *profile;
	uint64_t total;
	bool keeps_limit; /* as in copy.h, when others are added to it */
	uint64_t unfiltered; /* the total before --include and --exclude; may be 0 if none was given
			      */
	double sample; /* what one sample adds to a count, on average; 0 if that is not known */
};

/* Of a profile as it was recorded, whose account still fits its counts. */
double tally_sample_of(const struct profile *profile);

/* What it took to make counts comparable. */
struct merge_notes {
	bool weighed; /* the periods differed, so samples were turned into what they stand for */
	bool assumed_period; /* only one of two said what a sample stands for */
	bool mixed_timing; /* one had waits alone, and the other time on a CPU too */
	bool dropped_columns; /* they had different values besides their counts */
	bool dropped_times; /* only some had times, or a range */
	bool added_heaps; /* which may be one heap, at two times */
	bool cut_stacks; /* for the sum's limit */
};

/* Brings both to one unit, or fails if they measure different things. Notes are only ever set. */
int merge_units(struct tally *a, struct tally *b, struct merge_notes *notes, struct error *err);

/* Adds part to sum. The unit of either may change. */
int merge_add(struct tally *sum, struct tally *part, struct merge_notes *notes, struct error *err);

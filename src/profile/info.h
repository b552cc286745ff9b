/* What a profile says of itself. A zero or NULL field is unknown. Texts may hold any byte. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "profile/column.h"

/* A start before 2001 is by some clock that counts from the boot, as perf's does. */
#define PROFILE_FIRST_DATE_NS UINT64_C(1000000000000000000)

/* What another tool's pprof says besides. It is only carried on to pprof. */
struct foreign_info {
	const char *drop_frames, *keep_frames;
};

struct profile_info {
	const char *title, *host, *event;
	uint64_t start_unix_ns, duration_ns;
	uint64_t frequency_hz;

	struct column counted; /* what the counts are, which all views show; samples, if unknown */
	/* All the values of a stack, if it has more than its count, which is one of them. */
	struct column columns[PROFILE_MAX_COLUMNS];
	size_t column_count, counted_column;
	/* Counts are in units of 10^-decimals, so that fractions are exact. */
	unsigned int decimals;
	struct column weighed; /* what period is */
	uint64_t period; /* how much one whole count stands for */
	/* The mean distance between samples, where the counts are scaled already, as a heap's are.
	 */
	struct column spaced;
	uint64_t spacing;

	/* The account of the samples, if taken is not 0. */
	uint64_t taken, written, complete, lost;

	/* Frames have files and lines that nobody asked to see, as in other tools' pprof. */
	bool hides_source;
	bool is_diff; /* stacks have a count_before */
	/* In a diff, what one sample adds to a count of each side, which sets its noise; or 0. */
	double sample_before, sample_after;
	bool shows_callers; /* with the leaves first; see format.turns_stacks */

	const char *focus; /* the function whose callers and callees are wanted, or NULL */
	struct foreign_info foreign;
};

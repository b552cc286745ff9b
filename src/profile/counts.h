/* Arithmetic on counts. While a profile's total stays in range, so does every sum within it. */
#pragma once

#include <errno.h>

#include "base/error.h"
#include "profile/profile.h"

#define COUNTS_MAX_TOTAL ((uint64_t)INT64_MAX) /* pprof's values are signed */

static inline uint64_t counts_power_of_ten(unsigned int exponent)
{
	uint64_t power = 1;

	while (exponent--)
		power *= 10;
	return power;
}

/* These two return false, and change nothing, if the result would be out of range. */
static inline bool counts_add(uint64_t *total, uint64_t count)
{
	if (count > COUNTS_MAX_TOTAL || *total > COUNTS_MAX_TOTAL - count)
		return false;
	*total += count;
	return true;
}

static inline bool counts_multiply(uint64_t *count, uint64_t factor)
{
	uint64_t product;

	if (__builtin_mul_overflow(*count, factor, &product) || product > COUNTS_MAX_TOTAL)
		return false;
	*count = product;
	return true;
}

static inline int counts_refuse(struct error *err)
{
	return error_set(
		err, -EOVERFLOW,
		"the counts add up to more than 2^63 - 1, decimals taken as digits; use a larger unit or fewer decimals");
}

/* The sum of a column's positive values, or the nearest that is in range. */
static inline uint64_t counts_column_total(const struct profile *profile, size_t column)
{
	uint64_t total = 0;

	for (uint32_t id = 0; id < profile_stack_count(profile); id++) {
		const int64_t *values = profile_stack(profile, id).values;

		if (values && values[column] > 0 && !counts_add(&total, (uint64_t)values[column]))
			return COUNTS_MAX_TOTAL;
	}
	return total;
}

/* UINT64_MAX if it is out of range. */
static inline uint64_t counts_total(const struct profile *profile)
{
	uint64_t total = 0;

	for (uint32_t id = 0; id < profile_stack_count(profile); id++) {
		if (!counts_add(&total, profile_stack(profile, id).count))
			return UINT64_MAX;
	}
	return total;
}

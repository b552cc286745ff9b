/* Which changes in a diff the chance of sampling can explain. */
#pragma once

#include "profile/profile.h"

static inline bool noise_is_known(const struct profile_info *info)
{
	return info->sample_before > 0 && info->sample_after > 0;
}

/* Whether they differ, but by less than three standard deviations. False if that is not known. */
bool noise_explains(const struct profile_info *info, uint64_t before, uint64_t after);

/* Whether after is above the limit by one standard deviation or more. */
bool noise_is_clearly_above(const struct profile_info *info, double limit, uint64_t before,
			    uint64_t after);

bool noise_has_few_samples(const struct profile_info *info, uint64_t sum_before, uint64_t sum);

/* What the reader of a diff with these sums should know of its noise, or NULL. */
const char *noise_remark(const struct profile_info *info, uint64_t sum_before, uint64_t sum);

/* How likely a growth as large as this one is, if nothing has changed. */
double noise_chance_of_growth(const struct profile_info *info, uint64_t before, uint64_t after);

/* The samples behind the two counts. */
double noise_samples(const struct profile_info *info, uint64_t before, uint64_t after);

/* As a share of before, the least growth that noise does not explain. */
double noise_least_growth(const struct profile_info *info, uint64_t before);

#include "format/view/noise.h"

#include <math.h>

#define DEVIATIONS 3
#define FEW_SAMPLES 100

static double deviation(const struct profile_info *info, uint64_t before, uint64_t after)
{
	return sqrt((double)before * info->sample_before + (double)after * info->sample_after);
}

bool noise_explains(const struct profile_info *info, uint64_t before, uint64_t after)
{
	return noise_is_known(info) && before != after &&
	       fabs((double)after - (double)before) < DEVIATIONS * deviation(info, before, after);
}

bool noise_is_clearly_above(const struct profile_info *info, double limit, uint64_t before,
			    uint64_t after)
{
	return (double)after > limit + deviation(info, before, after);
}

bool noise_has_few_samples(const struct profile_info *info, uint64_t sum_before, uint64_t sum)
{
	return noise_samples(info, sum_before, 0) < FEW_SAMPLES ||
	       noise_samples(info, 0, sum) < FEW_SAMPLES;
}

const char *noise_remark(const struct profile_info *info, uint64_t sum_before, uint64_t sum)
{
	if (!noise_is_known(info))
		return NULL;
	/* A small heap is usual, and its leaks stand out all the same. */
	if (noise_has_few_samples(info, sum_before, sum) && !column_is_bytes(info->counted))
		return "There are too few samples to tell; ~ marks a change that noise can explain.";
	return "~ marks a change that sampling noise can explain.";
}

double noise_samples(const struct profile_info *info, uint64_t before, uint64_t after)
{
	return (double)before / info->sample_before + (double)after / info->sample_after;
}

static double surprise(double seen, double expected)
{
	return seen > 0 ? seen * log(seen / expected) : 0;
}

/* A test of the likelihood ratio: given their sum, the samples of one side are binomial. */
double noise_chance_of_growth(const struct profile_info *info, uint64_t before, uint64_t after)
{
	double earlier = noise_samples(info, before, 0), later = noise_samples(info, 0, after);
	double share = info->sample_before / (info->sample_before + info->sample_after);
	double ratio = surprise(later, (earlier + later) * share) +
		       surprise(earlier, (earlier + later) * (1 - share));

	return after > before ? erfc(sqrt(fmax(ratio, 0))) / 2 : 1;
}

double noise_least_growth(const struct profile_info *info, uint64_t before)
{
	return before ? DEVIATIONS * deviation(info, before, before) / (double)before : INFINITY;
}

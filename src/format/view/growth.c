#include "format/view/growth.h"

#include <math.h>

#include "format/view/function_totals.h"
#include "format/view/noise.h"

#define FALSE_ALARMS 0.005
#define AMPLE_SAMPLES 4000.0

/*
 * The functions share the chance of a false alarm. Most have few samples, and could show only a
 * growth so large that it needs no share to speak of.
 */
static double stake_of(const struct profile_info *info, const struct frame_tally *tally)
{
	return pow(fmin(noise_samples(info, tally->total_before, tally->total), AMPLE_SAMPLES), 2);
}

/* A chain of callers with the same totals is one test, and sorting has brought it together. */
static double sum_of_stakes(const struct profile_info *info, const struct function_totals *totals)
{
	const struct frame_tally *last = NULL;
	double sum = 0;

	vector_for_each(function, &totals->functions) {
		const struct frame_tally *tally = &function->tally;

		if (!last || tally->total != last->total ||
		    tally->total_before != last->total_before)
			sum += stake_of(info, tally);
		last = tally;
	}
	return sum;
}

static bool has_idle_pattern(const struct function_totals *totals, const struct filter *chosen)
{
	vector_for_each(pattern, &chosen->patterns) {
		const struct filter one = { .patterns = { .items = pattern, .count = 1 } };
		bool matches = false;

		vector_for_each(function, &totals->functions)
			matches = matches ||
				  filter_matches_name(&one, function->name, function->kind);
		if (!matches)
			return true;
	}
	return false;
}

static void keep_chosen(struct function_totals *totals, const struct filter *chosen)
{
	size_t kept = 0;

	vector_for_each(function, &totals->functions) {
		if (chosen->patterns.count
			    ? filter_matches_name(chosen, function->name, function->kind)
			    : !function->unnamed)
			totals->functions.items[kept++] = *function;
	}
	totals->functions.count = kept;
}

static int compare_growth(const void *left, const void *right)
{
	const struct frame_tally *a = &((const struct function_total *)left)->tally,
				 *b = &((const struct function_total *)right)->tally;
	double of_a = ((double)a->total - (double)a->total_before) / sqrt((double)a->total + 1),
	       of_b = ((double)b->total - (double)b->total_before) / sqrt((double)b->total + 1);

	return COMPARE(of_b, of_a) ?: COMPARE(a->total, b->total) ?: COMPARE(b->self, a->self);
}

struct growth growth_find(const struct profile *diff, const struct filter *chosen, double percent)
{
	const struct profile_info *info = profile_info(diff);
	struct growth growth = { .least_percent = INFINITY };
	struct function_totals totals;

	function_totals_init(&totals, diff);
	growth.has_idle_pattern = has_idle_pattern(&totals, chosen);
	growth.has_few_samples = noise_has_few_samples(info, totals.sum_before, totals.sum);
	keep_chosen(&totals, chosen);
	vector_sort(&totals.functions, compare_growth);
	growth.judged_count = totals.functions.count;

	double stakes = sum_of_stakes(info, &totals);
	vector_for_each(function, &totals.functions) {
		uint64_t before = function->tally.total_before, after = function->tally.total;

		growth.least_percent =
			fmin(growth.least_percent, 100 * noise_least_growth(info, before));
		double limit = (double)before * (1 + percent / 100);

		growth.unsure_count += (double)after > limit;
		if (noise_is_clearly_above(info, limit, before, after) &&
		    noise_chance_of_growth(info, before, after) * stakes <
			    FALSE_ALARMS * stake_of(info, &function->tally))
			vector_push(
				&growth.functions,
				(struct grown_function){ xstrdup(function->name), before, after });
	}
	growth.unsure_count -= growth.functions.count;
	function_totals_done(&totals);
	return growth;
}

void growth_done(struct growth *growth)
{
	vector_for_each(function, &growth->functions)
		free(function->name);
	vector_done(&growth->functions);
}

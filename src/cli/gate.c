#include "cli/gate.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "base/log.h"
#include "base/plural.h"
#include "format/view/figures.h"
#include "format/view/growth.h"
#include "format/view/noise.h"
#include "profile/heap.h"

#define MAX_NAMED 10
/* A limit of 0 is never within reach, and should not be warned of for ever. */
#define FINE_ENOUGH_PERCENT 5

static int set_percent(void *settings, const char *value, struct error *err)
{
	struct gate *gate = settings;
	char *end;

	gate->is_set = true;
	gate->percent = strtod(value, &end);
	if (end == value || (*end && strcmp(end, "%") != 0) || !isfinite(gate->percent) ||
	    gate->percent < 0)
		return error_usage(err, -EINVAL, "'%s' is no percentage, such as 10 or 2.5", value);
	return 0;
}

static int add_function(void *settings, const char *value, struct error *err)
{
	return filter_add(&((struct gate *)settings)->functions, value, false, err);
}

const struct option_spec gate_options[] = {
	{ 0, "fail-if-grown", "PERCENT",
	  "Exit with 4 if a function's total grew by more, beyond sampling noise",
	  .apply = set_percent },
	{ 0, "function", "REGEX", "Judge only these functions; repeatable", .apply = add_function },
	{ 0 },
};

int gate_check_options(const struct gate *gate, struct error *err)
{
	if (gate->functions.patterns.count && !gate->is_set)
		return error_usage(err, -EINVAL,
				   "--function needs --fail-if-grown; to see less, use --include");
	return 0;
}

static void tell(const struct gate *gate, const struct profile_info *info,
		 const struct growth *growth)
{
	size_t count = growth->functions.count;
	bool is_size = column_is_bytes(info->counted);

	for (size_t i = 0; i < MIN(count, MAX_NAMED); i++) {
		const struct grown_function *function = &growth->functions.items[i];

		log_warning("%s grew from %s to %s %s (%s)", function->name,
			    figure_count(info, function->before).text,
			    figure_count(info, function->after).text,
			    figure_unit_of(info, function->after).text,
			    figure_whole_growth(info, function->before, function->after).text);
	}
	if (count)
		log_error("%zu function%s grew by more than %g%%, beyond sampling noise", count,
			  plural(count), gate->percent);
	else if (growth->has_few_samples ||
		 growth->least_percent > MAX(gate->percent, FINE_ENOUGH_PERCENT))
		log_warning(
			"there are too few %s to tell a growth of %g%% from noise; record for longer, or with %s",
			is_size ? "bytes" : "samples", gate->percent,
			is_size ? "a lower -c" : "a higher -F");
	else
		log_info(
			"none of %zu function%s grew by more than %g%%, beyond sampling noise; %zu did within it",
			growth->judged_count, plural(growth->judged_count), gate->percent,
			growth->unsure_count);
}

int gate_judge(const struct gate *gate, const struct profile *diff, struct error *err)
{
	if (!gate->is_set)
		return 0;
	if (!noise_is_known(profile_info(diff)) && heap_is_counted(profile_info(diff)))
		return error_set(
			err, -ENODATA,
			"--fail-if-grown: the noise of a heap is known only for its bytes, and from its period; use --sample-index inuse_space or alloc_space, on pprof that has a period");
	if (!noise_is_known(profile_info(diff)))
		return error_set(
			err, -ENODATA,
			"--fail-if-grown: a profile is empty, or does not say how many samples it has; compare pprof that hostprof recorded, or counts of samples");

	struct growth growth = growth_find(diff, &gate->functions, gate->percent);
	int rc = growth.functions.count ? GATE_FAILED_STATUS : 0;

	if (growth.judged_count && !growth.has_idle_pattern)
		tell(gate, profile_info(diff), &growth);
	else
		rc = error_set(
			err, -ENODATA,
			"--fail-if-grown: no function is left to judge, or a --function matches none; check that and --include");
	growth_done(&growth);
	return rc;
}

void gate_done(struct gate *gate)
{
	filter_done(&gate->functions);
}

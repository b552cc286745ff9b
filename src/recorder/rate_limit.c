#include "recorder/rate_limit.h"

#include "base/log.h"
#include "base/threads/errand.h"

/* With a frequency, the rate stops falling at 1 Hz. */
#define MAX_WEIGHT_OF_PERIOD 1000

void rate_limit_init(struct rate_limit *limit, double max_cpu_percent, uint64_t frequency_hz)
{
	*limit = (struct rate_limit){ .max_cpu_percent = max_cpu_percent, .weight = 1 };
	cpu_governor_init(&limit->governor,
			  max_cpu_percent / 100 * (double)sysconf(_SC_NPROCESSORS_ONLN),
			  frequency_hz ? (uint32_t)frequency_hz : MAX_WEIGHT_OF_PERIOD,
			  clock_now_ns(), errand_other_cpu_ns());
}

/* The rate may go up and down for weeks, so each warning is given once. */
static void tell(struct rate_limit *limit, uint32_t weight)
{
	if (!limit->told_of_lowering)
		log_warning(
			"lowering the rate to stay within --max-cpu %g; each sample counts for more, so totals stay true",
			limit->max_cpu_percent);
	limit->told_of_lowering = true;
	log_verbose("each sample now counts for %u", weight);

	if (weight < limit->governor.max_weight || limit->told_of_floor)
		return;
	log_warning(
		"the rate is at its lowest, so --max-cpu %g may not hold; raise it, or profile fewer processes",
		limit->max_cpu_percent);
	limit->told_of_floor = true;
}

void rate_limit_check(struct rate_limit *limit, struct capture *capture)
{
	if (limit->max_cpu_percent == 0)
		return;

	uint32_t weight =
		cpu_governor_check(&limit->governor, clock_now_ns(), errand_other_cpu_ns());
	if (weight == limit->weight)
		return;
	capture_set_weight(capture, weight);
	limit->weight = weight;
	tell(limit, weight);
}

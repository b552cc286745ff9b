#include "cli/options/sampling_mode.h"

#include <errno.h>
#include <string.h>

#include "base/quantity.h"
#include "capture/perf/event_kind.h"

static const char *const mode_names[] = {
	[MODE_CPU] = "cpu",
	[MODE_OFF_CPU] = "off-cpu",
	[MODE_WALL] = "wall",
	[MODE_HEAP] = "heap",
};

const char *sampling_mode_name(enum capture_mode mode)
{
	return mode_names[mode];
}

static int set_mode(void *settings, const char *value, struct error *err)
{
	for (size_t mode = 0; mode < ARRAY_SIZE(mode_names); mode++) {
		if (strcmp(value, mode_names[mode]) != 0)
			continue;
		((struct sampling_settings *)settings)->recorder.capture.mode =
			(enum capture_mode)mode;
		return 0;
	}
	return error_usage(err, -EINVAL, "unknown mode '%s'; use cpu, off-cpu, wall or heap",
			   value);
}

static int set_mode_of_time(void *settings, const char *value, struct error *err)
{
	if (strcmp(value, mode_names[MODE_HEAP]) == 0)
		return error_usage(
			err, -EINVAL,
			"a heap is followed through one whole recording; use hostprof record --mode heap");
	if (set_mode(settings, value, err) < 0)
		return error_usage(err, -EINVAL, "unknown mode '%s'; use cpu, off-cpu or wall",
				   value);
	return 0;
}

static int set_min_wait(void *settings, const char *value, struct error *err)
{
	return quantity_parse_time(
		value, &((struct sampling_settings *)settings)->recorder.capture.min_wait_ns, err);
}

/* clang-format off */
#define WAIT_OPTIONS                                                                   \
	{ 0, "min-wait", "TIME", "Only the waits that are at least this long",         \
	  .apply = set_min_wait },                                                     \
	{ 0, "wakers", NULL, "Put the stack of whoever ended each wait on top of it",  \
	  OPTION_SETS(struct sampling_settings, recorder.capture.wants_wakers) }
/* clang-format on */

const struct option_spec sampling_mode_options[] = {
	{ 0, "mode", "cpu|off-cpu|wall", "Time on a CPU (default), time spent waiting, or both",
	  .apply = set_mode_of_time },
	WAIT_OPTIONS,
	{ 0 },
};

const struct option_spec sampling_record_mode_options[] = {
	{ 0, "mode", "cpu|off-cpu|wall|heap",
	  "Time on a CPU (default), time spent waiting, both, or the bytes that are allocated and not freed",
	  .apply = set_mode },
	WAIT_OPTIONS,
	{ 0 },
};

int sampling_mode_check(const struct sampling_settings *settings, struct error *err)
{
	const struct capture_options *capture = &settings->recorder.capture;
	const char *mode = mode_names[capture->mode];
	bool has_waits = capture_mode_has_waits(capture->mode);

	if (!has_waits && capture->min_wait_ns)
		return error_usage(err, -EINVAL,
				   "--min-wait chooses among waits; add --mode off-cpu");
	if (!has_waits && capture->wants_wakers)
		return error_usage(err, -EINVAL,
				   "--wakers shows who ended waits; add --mode off-cpu");
	if (!has_waits)
		return 0;
	if (capture->period)
		return error_usage(
			err, -EINVAL,
			"-c counts events, and --mode %s measures time; set the rate with -F",
			mode);
	if (capture->include_idle)
		return error_usage(
			err, -EINVAL,
			"--idle is the time of CPUs, and --mode %s that of threads; give one of them",
			mode);
	if (capture->mode == MODE_OFF_CPU && settings->events.count)
		return error_usage(
			err, -EINVAL,
			"--mode off-cpu samples no event; leave out -e, or use --mode wall");
	vector_for_each(name, &settings->events) {
		struct event_kind kind;

		if (!event_kind_find(*name, &kind) || kind.pace == PACE_IRREGULAR)
			return error_usage(
				err, -EINVAL,
				"--mode wall needs an event that keeps time, such as cpu-clock; '%s' is not one",
				*name);
	}
	return 0;
}

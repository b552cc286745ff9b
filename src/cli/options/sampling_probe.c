#include "cli/options/sampling_probe.h"

#include <errno.h>

#include "capture/probes/probe_event.h"
#include "cli/options/sampling_mode.h"

#define MAX_PERIOD 1000000
#define MAX_HEAP_DISTANCE GIB

int sampling_probe_check_event(const struct sampling_settings *settings, struct error *err)
{
	vector_for_each(name, &settings->events) {
		struct probe_event event;
		int rc = probe_event_parse(*name, &event, err);

		if (rc < 0)
			return rc;
		if (event.kind && settings->events.count > 1)
			return error_usage(
				err, -EINVAL,
				"%s cannot be in a list of events; run one hostprof for each",
				*name);
	}
	return 0;
}

static int check_uprobe(const struct sampling_settings *settings, const char *what,
			struct error *err)
{
	const struct recorder_options *options = &settings->recorder;

	if (!settings->pids.count && !settings->tids.count && !options->command &&
	    !settings->cgroup_paths.count && !selector_has_containers(&options->filter) &&
	    !selector_has(&options->filter, SELECT_UNIT))
		return error_usage(
			err, -EINVAL,
			"%s places breakpoints, so it is not for the whole host; choose processes with -p, --container, --pod, --cgroup, --unit or a command",
			what);
	if (selector_has(&options->filter, SELECT_APP))
		return error_usage(
			err, -EINVAL,
			"--app cannot choose the processes that get a uprobe; use --comm, or filter with report --app");
	if (options->capture.unwind == UNWIND_FRAME_POINTERS)
		return error_usage(
			err, -EINVAL,
			"at a uprobe the function has no frame yet, so --unwind fp would skip its caller; leave that out");
	return 0;
}

static int check_heap(const struct sampling_settings *settings, struct error *err)
{
	const struct capture_options *capture = &settings->recorder.capture;

	if (settings->events.count)
		return error_usage(err, -EINVAL, "--mode heap samples no event; leave out -e");
	if (capture->frequency_hz)
		return error_usage(
			err, -EINVAL,
			"--mode heap goes by bytes, so -F means nothing; -c sets how many lie between two stacks");
	if (capture->period > MAX_HEAP_DISTANCE)
		return error_usage(err, -ERANGE, "with --mode heap, -c is at most 1G");
	if (capture->kernel_only || capture->include_idle)
		return error_usage(err, -EINVAL, "--mode heap has only user frames; leave out %s",
				   capture->kernel_only ? "-K" : "--idle");
	return check_uprobe(settings, "--mode heap", err);
}

int sampling_probe_check(const struct sampling_settings *settings, struct error *err)
{
	const struct capture_options *capture = &settings->recorder.capture;
	const char *name = settings->events.count ? settings->events.items[0] : NULL;
	enum probe_kind kind = probe_event_kind(name);
	int rc = sampling_probe_check_event(settings, err);

	if (rc == 0 && capture->mode == MODE_HEAP)
		return check_heap(settings, err);
	if (rc < 0 || !kind)
		return rc;
	if (capture->mode != MODE_CPU)
		return error_usage(
			err, -EINVAL,
			"-e %s counts calls, and --mode %s measures time; give one of them", name,
			sampling_mode_name(capture->mode));
	if (capture->frequency_hz)
		return error_usage(
			err, -EINVAL,
			"-e %s counts every call, so -F means nothing; -c N takes one in N", name);
	if (capture->period > MAX_PERIOD)
		return error_usage(err, -ERANGE, "with -e %s, -c is at most %d", name, MAX_PERIOD);
	if (capture->kernel_only && (kind == PROBE_SYSCALL || kind == PROBE_UPROBE))
		return error_usage(err, -EINVAL, "-e %s has only user frames; leave out -K", name);
	return kind == PROBE_UPROBE ? check_uprobe(settings, "a uprobe", err) : 0;
}

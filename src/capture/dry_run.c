#include "capture/dry_run.h"

#include <errno.h>
#include <sched.h>
#include <string.h>
#include <sys/epoll.h>

#include "base/alloc.h"
#include "capture/perf/event_probe.h"
#include "capture/perf/perf_event.h"
#include "capture/perf/side_band.h"
#include "capture/probes/call_counter.h"
#include "capture/waits/wait_timer.h"

struct dry_run {
	struct programs *programs;
};

int dry_run_new(const struct capture_options *options, struct dry_run **out, struct error *err)
{
	AUTO(programs_free) struct programs *programs = NULL;
	int rc = programs_load(options, &programs, err);

	if (rc == 0)
		rc = programs_load_samplers(programs, err);
	if (rc == 0)
		rc = programs_attach_lifecycle(programs, err);
	if (rc < 0)
		return rc;
	*out = xzalloc(sizeof(**out));
	(*out)->programs = TAKE(programs);
	return 0;
}

void dry_run_free(struct dry_run *run)
{
	programs_free(run->programs);
	free(run);
}

static const char *remedy_for(const struct event_kind *kind, const char *failure)
{
	if (strcmp(failure, perf_event_explain(-EPERM)) == 0)
		return perf_event_refusal_remedy();
	if (kind->pace == PACE_CLOCK)
		return "the kernel needs working perf events and high-resolution timers";
	if (kind->type == PERF_TYPE_SOFTWARE)
		return "if it is merely rare, give it alone, or record with --no-verify";
	return "it needs a working PMU with a free counter, which many VMs lack; cpu-clock does not";
}

int dry_run_try_event(const struct dry_run *run, const char *name, struct error *err)
{
	struct event_kind kind;

	if (probe_event_kind(name)) {
		AUTO(call_counter_free) struct call_counter *counter = NULL;

		return call_counter_new(run->programs, &counter, err);
	}
	if (!event_kind_find(name, &kind))
		return error_usage(err, -EINVAL, "unknown event");

	const char *failure = event_probe(&kind, run->programs).failure;
	if (!failure)
		return 0;
	error_unfit(err, -ENODEV, "%s; %s", failure, remedy_for(&kind, failure));

	AUTO(close)
	int fd = event_kind_may_be_rare(&kind)
			 ? perf_event_open_sampling(&kind, (struct sampling_rate){ .period = 1 },
						    sched_getcpu(),
						    programs_sampler_fd(run->programs))
			 : -1;
	return fd >= 0 ? 1 : -ENODEV;
}

int dry_run_try_waits(const struct capture_options *options, struct error *err)
{
	struct capture_options wall = *options;
	AUTO(dry_run_free) struct dry_run *run = NULL;
	AUTO(wait_timer_free) struct wait_timer *timer = NULL;

	wall.mode = MODE_WALL;
	wall.event_count = 0;
	int rc = dry_run_new(&wall, &run, err);
	if (rc == 0)
		rc = wait_timer_new(&wall, run->programs, &timer, err);
	return rc < 0 ? rc : wait_timer_check_sweeps(timer, err) < 0;
}

int dry_run_try_side_band(struct error *err)
{
	AUTO(close) int epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	AUTO(side_band_free) struct side_band *side_band = NULL;

	if (epoll_fd < 0)
		return error_sys(err, -errno, "prepare to wait for events");
	return side_band_open(epoll_fd, &side_band, err);
}

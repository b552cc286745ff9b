#include "recorder/recorder.h"

#include <errno.h>
#include <inttypes.h>
#include <malloc.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/utsname.h>

#include "base/log.h"
#include "base/own_memory.h"
#include "base/threads/job.h"
#include "base/threads/thread.h"
#include "capture/host/cgroup.h"
#include "capture/host/cpus.h"
#include "capture/probes/probe_event.h"
#include "files/debuginfod.h"
#include "pipeline/pipeline.h"
#include "proc/procfs.h"
#include "profile/counts.h"
#include "recorder/backlog.h"
#include "recorder/cutter.h"
#include "recorder/description.h"
#include "recorder/isolation.h"
#include "recorder/memory_plan.h"
#include "recorder/preload.h"
#include "recorder/pressure_gauge.h"
#include "recorder/rate_limit.h"
#include "recorder/selection.h"
#include "recorder/uprobing.h"

/* What one read, and all of them together, are given once the user is waiting for the profile. */
#define FINAL_PATIENCE_NS (500 * NS_PER_MS)
#define FINAL_READING_NS (5 * NS_PER_S)

struct recorder {
	struct capture *capture;
	struct pipeline *pipeline;
	struct backlog backlog;
	struct cutter cutter;
	struct rate_limit rate_limit;
	struct pressure_gauge gauge;
	struct isolation isolation;
	struct quota_watch *quotas;
	struct uprobing uprobing;
	const struct recorder_options *options;
	struct capture_options capture_options;
	struct utsname system;
	struct summary summary; /* the pipeline's, while that runs */
	uint64_t start_ns, start_unix_ns;
	bool is_dated, has_stopped;

	pthread_t drain_thread, unwind_thread;
	bool draining, unwinding;
	atomic_bool stopping;

	int failure_fd;
	int drain_rc; /* these two are the draining thread's, while that runs */
	struct error drain_error;

	_Atomic(uint64_t) progress_ns;
};

static bool show_early(void *context, struct event *event, bool selected)
{
	struct recorder *recorder = context;

	uprobing_see(&recorder->uprobing, event, selected);
	quota_watch_see_early(recorder->quotas, event);
	return pipeline_see(recorder->pipeline, event, selected);
}

static void show_to_quota_watch(void *watch, const struct traced_sample *sample)
{
	quota_watch_see(watch, sample);
}

static enum quantity quantity_of_mode(enum capture_mode mode)
{
	static const enum quantity quantities[] = { [MODE_CPU] = QUANTITY_SAMPLES,
						    [MODE_OFF_CPU] = QUANTITY_OFF_CPU_TIME,
						    [MODE_WALL] = QUANTITY_WALL_TIME,
						    [MODE_HEAP] = QUANTITY_HEAP };

	return quantities[mode];
}

static int limit_memory(const struct recorder *recorder, struct error *err)
{
	struct capture_memory capture = capture_memory(recorder->capture);
	size_t max_bytes = recorder->options->capture.max_memory_bytes;
	int rc = max_bytes ? 0
			   : memory_plan_default(cpus_possible(), cgroup_own_memory_limit(),
						 capture, &max_bytes, err);

	if (rc < 0)
		return rc;
	log_verbose("memory is limited to %zuM", max_bytes / MIB);
	return memory_plan_apply(max_bytes, capture, err);
}

static void make_pipeline(struct recorder *recorder)
{
	const struct recorder_options *options = recorder->options;
	const struct event_source source = capture_as_source(recorder->capture);

	recorder->summary.has_stack_cap = !options->capture.copies_deep_stacks;
	recorder->pipeline = pipeline_new(
		&(struct pipeline_options){
			.quantity = quantity_of_mode(options->capture.mode),
			.source = &source,
			.stack_bytes = options->capture.stack_bytes,
			.copies_deep_stacks = options->capture.copies_deep_stacks,
			.grouping = options->grouping,
			.detail = options->detail,
			.debug_folders = options->debug_folders,
			.labels = options->labels,
			.hides_exits = options->hides_exits,
			.times = options->capture.wants_times,
			.min_wait_ns = options->capture.min_wait_ns,
			.filter = options->filter,
			.host = options->hostname ?: recorder->system.nodename,
			.filters_processes = !selection_is_whole_host(&options->capture.filter),
			.listener = { show_to_quota_watch, recorder->quotas },
			.lane_count = memory_plan_lanes((int)sysconf(_SC_NPROCESSORS_ONLN)),
			.cache_doublings = memory_plan_cache_doublings(cpus_possible()),
			.max_profile_bytes = PROFILE_DEFAULT_MAX_BYTES },
		&recorder->summary);
	capture_set_observer(recorder->capture, (struct capture_observer){ show_early, recorder });
}

static bool limits_memory(const struct recorder_options *options)
{
	return options->capture.max_memory_bytes || options->has_default_max_memory;
}

void recorder_prepare_process(const struct recorder_options *options)
{
	if (limits_memory(options))
		memory_plan_tune_allocator();
}

int recorder_new(const struct recorder_options *options, struct recorder **out, struct error *err)
{
	AUTO(recorder_free) struct recorder *recorder = xzalloc(sizeof(*recorder));

	urgency_join(PRESSURE_STARVATION);
	pressure_gauge_check(&recorder->gauge, false, false);
	recorder->options = options;
	recorder->quotas = quota_watch_new(selector_is_set(&options->filter));
	recorder->capture_options = options->capture;
	recorder->capture_options.wants_services =
		attribution_needs_services(&options->grouping, &options->filter, options->labels);
	uname(&recorder->system);
	recorder->summary.host = options->hostname;
	backlog_init(&recorder->backlog, memory_plan_backlog_bytes(cpus_possible()));
	recorder->failure_fd = eventfd(0, EFD_CLOEXEC);
	if (cutter_init(&recorder->cutter) < 0 || recorder->failure_fd < 0)
		return error_sys(err, -errno, "prepare to record");

	int rc = procfs_check_own(err);
	if (rc == 0)
		rc = capture_new(&recorder->capture_options, &recorder->capture, err);
	if (rc == 0 && limits_memory(options))
		rc = limit_memory(recorder, err);
	if (rc < 0)
		return rc;

	make_pipeline(recorder);
	rc = preload_select(recorder->capture, &options->capture.filter, recorder->pipeline, err);
	if (options->command && probe_event_in(&options->capture))
		preload_all_samplers(recorder->capture);
	if (rc == 0)
		rc = capture_load_samplers(recorder->capture, err);
	if (rc == 0)
		rc = uprobing_init(&recorder->uprobing, options, recorder->capture,
				   recorder->pipeline, err);
	if (rc < 0)
		return rc;

	isolation_init(&recorder->isolation, recorder->capture, &options->capture.filter);
	if (selection_is_whole_host(&options->capture.filter) && !procfs_in_initial_pid_namespace())
		log_warning(PROCFS_NAMESPACE_WARNING);
	*out = TAKE(recorder);
	return 0;
}

static int prepare_cut(struct recorder *recorder)
{
	uint64_t complete_ns;
	int rc = capture_catch_up(recorder->capture, &complete_ns, &recorder->drain_error);

	cutter_prepare(&recorder->cutter, complete_ns);
	return rc;
}

static void *drain(void *context)
{
	struct recorder *recorder = context;

	memory_plan_widen_own_heap();
	while (!recorder->stopping && recorder->drain_rc == 0) {
		struct event_list batch = { 0 };
		uint64_t horizon_ns = 0;

		recorder->drain_rc =
			capture_next_batch(recorder->capture, recorder->isolation.due_ns, &batch,
					   &horizon_ns, &recorder->drain_error);
		if (recorder->drain_rc == 0 && cutter_needs_preparing(&recorder->cutter))
			recorder->drain_rc = prepare_cut(recorder);
		pressure_gauge_check(&recorder->gauge, backlog_is_behind(&recorder->backlog),
				     capture_is_prompt(recorder->capture, horizon_ns));
		backlog_add(&recorder->backlog, &batch, horizon_ns);
		capture_set_crowded(recorder->capture, backlog_is_crowded(&recorder->backlog));
		rate_limit_check(&recorder->rate_limit, recorder->capture);
		isolation_check(&recorder->isolation);
	}
	if (recorder->drain_rc < 0)
		eventfd_write(recorder->failure_fd, 1);
	return NULL;
}

static void count_taken_and_lost(struct recorder *recorder, struct account *account)
{
	uint64_t filtered = pipeline_filtered_samples(recorder->pipeline);

	capture_count(recorder->capture, account);
	account->taken -= filtered;
	account->lost[LOSS_HEAP_FULL] += pipeline_blocks_without_room(recorder->pipeline);
	account->lost[LOSS_BACKLOG] += backlog_dropped_samples(&recorder->backlog);
}

static void cut(struct recorder *recorder, uint64_t end_ns)
{
	/* This adds to the account. */
	struct profile *profile = pipeline_cut(recorder->pipeline, end_ns);
	struct summary run = { .quantity = recorder->summary.quantity,
			       .host = recorder->summary.host,
			       .samples = recorder->summary.samples };

	if (probe_event_in(&recorder->capture_options) && !recorder->has_stopped)
		recorder->summary.calls.total += counts_total(profile);
	capture_describe_slice(recorder->capture, &run);
	count_taken_and_lost(recorder, &run.samples);
	cutter_cut(&recorder->cutter, profile, &run, end_ns);
	summary_done(&run);
}

static void *unwind(void *context)
{
	struct recorder *recorder = context;
	struct event_list batch;
	uint64_t horizon_ns;

	while (backlog_take(&recorder->backlog, &batch, &horizon_ns)) {
		pipeline_take(recorder->pipeline, &batch, horizon_ns);
		recorder->progress_ns = horizon_ns;
		if (!recorder->stopping &&
		    cutter_is_due(&recorder->cutter, horizon_ns + CAPTURE_SETTLING_NS))
			cut(recorder, horizon_ns);
	}
	return NULL;
}

static bool may_wait_for_names(void *backlog)
{
	return backlog_allows_waiting(backlog);
}

static uint64_t sample_period_ns(const struct recorder *recorder)
{
	uint64_t frequency_hz = recorder_frequency_hz(recorder);

	return frequency_hz ? NS_PER_S / frequency_hz : recorder->options->capture.period;
}

int recorder_start(struct recorder *recorder, struct error *err)
{
	debuginfod_start((struct debuginfod_patience){ may_wait_for_names, &recorder->backlog });

	rate_limit_init(&recorder->rate_limit, recorder->options->max_cpu_percent,
			recorder_frequency_hz(recorder));

	/* Before the threads, which read these from their first batch on, even an empty one. */
	recorder->start_ns = clock_now_ns();
	recorder->start_unix_ns = clock_read_ns(CLOCK_REALTIME);
	recorder->progress_ns = recorder->start_ns;
	recorder->cutter.start_ns = recorder->start_ns;
	recorder->cutter.start_unix_ns = recorder->start_unix_ns;

	int rc = uprobing_start(&recorder->uprobing, err);
	if (rc < 0)
		return rc;
	rc = pipeline_start(recorder->pipeline, recorder->start_ns, sample_period_ns(recorder));
	if (rc == 0)
		rc = quota_watch_start(recorder->quotas, pipeline_attribution(recorder->pipeline));
	if (rc == 0)
		rc = thread_start_urgent(&recorder->unwind_thread, "hostprof-unwind",
					 PRESSURE_LIVE_MEMORY, unwind, recorder);
	recorder->unwinding = rc == 0;
	if (rc == 0)
		rc = thread_start_urgent(&recorder->drain_thread, "hostprof-drain", PRESSURE_NONE,
					 drain, recorder);
	recorder->draining = rc == 0;
	return rc < 0 ? error_sys(err, rc, "start a thread")
		      : capture_start(recorder->capture, recorder->start_ns, err);
}

int recorder_failure_fd(const struct recorder *recorder)
{
	return recorder->failure_fd;
}

const char *recorder_event_name(const struct recorder *recorder)
{
	return capture_event_name(recorder->capture);
}

uint64_t recorder_frequency_hz(const struct recorder *recorder)
{
	return capture_frequency_hz(recorder->capture);
}

struct account recorder_account(struct recorder *recorder)
{
	struct account account = pipeline_progress(recorder->pipeline);

	count_taken_and_lost(recorder, &account);
	return account;
}

struct recorder_state recorder_state(struct recorder *recorder)
{
	struct capture_memory memory = capture_memory(recorder->capture);
	size_t resident_bytes = own_memory_resident_bytes();

	return (struct recorder_state){
		.progress_ns = recorder->stopping ? 0 : recorder->progress_ns,
		.sample_weight = recorder->rate_limit.weight,
		.memory_bytes = resident_bytes - MIN(resident_bytes, memory.mirrored_bytes) +
				memory.map_bytes,
		.peak_memory_bytes = capture_peak_memory(recorder->capture),
	};
}

struct quota_watch *recorder_quota_watch(const struct recorder *recorder)
{
	return recorder->quotas;
}

void recorder_request_cut(struct recorder *recorder, uint64_t due_ns)
{
	if (cutter_request(&recorder->cutter, due_ns))
		capture_interrupt(recorder->capture);
}

int recorder_slice_fd(const struct recorder *recorder)
{
	return recorder->cutter.ready_fd;
}

bool recorder_take_slice(struct recorder *recorder, struct slice *out)
{
	return cutter_take(&recorder->cutter, out);
}

struct slice recorder_last_slice(struct recorder *recorder)
{
	struct slice slice;

	cut(recorder, recorder->start_ns + recorder->summary.duration_ns);
	cutter_take(&recorder->cutter, &slice);
	return slice;
}

static void end_draining(struct recorder *recorder)
{
	if (!recorder->draining)
		return;
	recorder->stopping = true;
	capture_interrupt(recorder->capture);
	pthread_join(recorder->drain_thread, NULL);
	recorder->draining = false;
}

static void end_unwinding(struct recorder *recorder)
{
	if (!recorder->unwinding)
		return;
	backlog_close(&recorder->backlog);
	pthread_join(recorder->unwind_thread, NULL);
	recorder->unwinding = false;
	debuginfod_stop();
}

static void count_lost_time(struct recorder *recorder)
{
	struct untimed_waits untimed = capture_untimed_waits(recorder->capture);
	uint64_t end_ns = recorder->start_ns + recorder->summary.duration_ns;

	recorder->summary.time.lost_us +=
		(backlog_dropped_wait_ns(&recorder->backlog, end_ns) + untimed.ns) / NS_PER_US;
	if (untimed.without_room)
		log_warning(
			"%" PRIu64
			" waits count as lost, since there were too many threads to time; choose some with a filter",
			untimed.without_room);
}

static void complete_summary(struct recorder *recorder)
{
	struct summary *summary = &recorder->summary;

	quota_watch_finish(recorder->quotas);
	summary->withheld = quota_watch_report(recorder->quotas);
	pipeline_finish(recorder->pipeline);
	capture_describe(recorder->capture, summary);
	count_taken_and_lost(recorder, &summary->samples);
	count_lost_time(recorder);
	if (summary->calls.are_counted)
		summary->calls.total += counts_total(pipeline_profile(recorder->pipeline));
	summary->self.cpu_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID);
	summary->self.peak_memory_bytes = capture_peak_memory(recorder->capture);
	description_set(pipeline_profile(recorder->pipeline), summary, recorder->start_unix_ns);
}

int recorder_stop(struct recorder *recorder, struct error *err)
{
	struct event_list batch = { 0 };

	capture_stop(recorder->capture);
	recorder->summary.duration_ns = clock_now_ns() - recorder->start_ns;
	uprobing_stop(&recorder->uprobing, &recorder->summary);
	pipeline_stop(recorder->pipeline, recorder->start_ns + recorder->summary.duration_ns);
	quota_watch_stop(recorder->quotas);
	job_set_patience(FINAL_PATIENCE_NS);
	job_set_last_deadline(clock_now_ns() + FINAL_READING_NS);

	end_draining(recorder);
	int rc = capture_last_batch(recorder->capture, &batch, err);
	backlog_add(&recorder->backlog, &batch, clock_now_ns());
	end_unwinding(recorder);
	complete_summary(recorder);
	recorder->has_stopped = true;
	/* The writer has a heap of its own, and would add to what the others have freed. */
	malloc_trim(0);

	if (recorder->drain_rc == 0)
		return rc;
	*err = recorder->drain_error;
	return error_wrap(err, recorder->drain_rc, "recording ended early");
}

void recorder_free(struct recorder *recorder)
{
	end_draining(recorder);
	end_unwinding(recorder);
	if (recorder->quotas)
		quota_watch_free(recorder->quotas);
	uprobing_done(&recorder->uprobing);
	if (recorder->pipeline)
		pipeline_free(recorder->pipeline); /* first, since its jobs call the capture */
	if (recorder->capture)
		capture_free(recorder->capture);
	isolation_done(&recorder->isolation);
	backlog_done(&recorder->backlog);
	cutter_done(&recorder->cutter);
	summary_done(&recorder->summary);
	auto_close(&recorder->failure_fd);
	free(recorder);
}

const struct profile *recorder_profile(struct recorder *recorder)
{
	struct profile *profile = pipeline_profile(recorder->pipeline);

	/* Not before, since a last slice has a start of its own. */
	if (!recorder->is_dated)
		profile_date_times(profile, recorder->start_ns);
	recorder->is_dated = true;
	return profile;
}

const struct summary *recorder_summary(const struct recorder *recorder)
{
	return &recorder->summary;
}

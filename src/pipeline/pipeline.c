#include "pipeline/pipeline.h"

#include <unistd.h>

#include "base/memory_budget.h"
#include "base/threads/job.h"
#include "pipeline/memory_guard.h"
#include "pipeline/process_report.h"
#include "pipeline/sample_namer.h"
#include "pipeline/sleepers.h"
#include "pipeline/stale_code.h"
#include "pipeline/time/time_attribution.h"
#include "process/process_table.h"
#include "runtime/hotspot/watch.h"
#include "runtime/runtimes.h"
#include "unwind/unwinder.h"

#define TIDYING_INTERVAL_NS (500 * NS_PER_MS)
#define EXPIRY_INTERVAL_NS (120 * NS_PER_S)
#define MAX_TABLE_BYTES (256 * MIB)
#define TYPICAL_SAMPLE_BYTES (4 * KIB) /* what one adds to the profile and the small caches */

struct pipeline {
	struct pipeline_options options;
	struct summary *summary;
	struct file_store *files;
	struct lookahead *lookahead;
	struct process_table *processes;
	struct unwinder *unwinder;
	struct runtimes *runtimes;
	struct python_interpreters *pythons;
	struct profile *profile;
	struct sample_namer *namer;
	struct attribution *attribution;
	struct time_attribution *time_attribution; /* these two are NULL unless time is counted */
	struct sleepers *sleepers;
	pid_t own_pid;
	_Atomic(uint64_t) own_samples;
	struct process_report report;
	struct hotspot_watch *jvm_watch;
	struct memory_guard guard;
	struct fair_share fair_share;
	struct stale_code stale_code;
	uint64_t tidied_ns, expired_ns;
	const struct event_list *batch; /* in hand */
};

static bool evict_tables(void *context, size_t bytes)
{
	struct pipeline *pipeline = context;

	sample_namer_flush(pipeline->namer);
	return file_store_evict(pipeline->files, bytes);
}

static bool evict_jit_names(void *runtimes, size_t bytes)
{
	return runtimes_evict(runtimes, bytes);
}

static bool evict_mappings(void *processes, size_t bytes)
{
	return process_table_evict(processes, bytes);
}

static void guard_caches(struct pipeline *pipeline)
{
	const struct guarded_cache caches[] = {
		{ .evict = evict_tables, .cache = pipeline },
		{ .evict = evict_jit_names, .cache = pipeline->runtimes },
		{ .evict = evict_mappings, .cache = pipeline->processes, .is_last_resort = true },
	};

	for (size_t i = 0; i < ARRAY_SIZE(caches); i++)
		memory_guard_add(&pipeline->guard, caches[i]);
}

static void make_room(struct pipeline *pipeline)
{
	pipeline->summary->memory.evictions += memory_guard_check(&pipeline->guard);
}

static void on_python_file(void *context, const struct python_file *file)
{
	struct pipeline *pipeline = context;
	struct python_listener listener = pipeline->options.python_listener;

	if (pipeline->sleepers)
		sleepers_add_python_file(pipeline->sleepers, file);
	if (listener.found)
		listener.found(listener.context, file);
}

static void prepare_for_time(struct pipeline *pipeline)
{
	const struct pipeline_options *options = &pipeline->options;

	pipeline->own_pid = getpid();
	pipeline->sleepers = sleepers_new(options->stack_bytes, options->detail.lines);
	pipeline->time_attribution = time_attribution_new(&(struct time_attribution_options){
		.quantity = options->quantity,
		.attribution = pipeline->attribution,
		.profile = pipeline->profile,
		.time = &pipeline->summary->time,
		.has_late_filter = container_filter_is_set(&options->containers),
	});
}

struct pipeline *pipeline_new(const struct pipeline_options *options, struct summary *summary)
{
	struct pipeline *pipeline = xzalloc(sizeof(*pipeline));
	bool counts_time = quantity_has_waits(options->quantity);

	summary->quantity = options->quantity;
	pipeline->options = *options;
	pipeline->summary = summary;
	fair_share_init(&pipeline->fair_share);
	pipeline->jvm_watch = hotspot_watch_new();
	pipeline->files = file_store_new(MAX_TABLE_BYTES, options->debug_folders,
					 options->detail.inlines || options->detail.lines);
	pipeline->pythons = python_interpreters_new(
		pipeline->files, (struct python_listener){ on_python_file, pipeline });
	pipeline->lookahead = lookahead_new(pipeline->files);
	lookahead_set_source(pipeline->lookahead, options->source);
	/* A process that is seen late may be gone, and then its files are dearer to find. */
	if (options->gather_ns)
		file_store_linger(pipeline->files);
	pipeline->processes = process_table_new(pipeline->files, pipeline->lookahead,
						process_report_listener(&pipeline->report));
	pipeline->attribution = attribution_new(
		&(struct attribution_options){ .grouping = options->grouping,
					       .labels = options->labels,
					       .filter = options->containers,
					       .excluder = options->excluder,
					       .time = counts_time ? &summary->time : NULL },
		&summary->samples);
	pipeline->unwinder = unwinder_new();
	pipeline->runtimes =
		runtimes_new(options->urger, options->python_forgetter, options->detail.lines);
	pipeline->profile = profile_new(options->max_profile_bytes);
	if (counts_time)
		prepare_for_time(pipeline);
	pipeline->namer = sample_namer_new(
		&(struct sample_namer_options){ .detail = options->detail,
						.attribution = pipeline->attribution,
						.time_attribution = pipeline->time_attribution,
						.fair_share = &pipeline->fair_share,
						.summary = summary },
		pipeline->profile);
	pipeline->report = (struct process_report){ .summary = summary,
						    .attribution = pipeline->attribution,
						    .runtimes = pipeline->runtimes,
						    .pythons = pipeline->pythons,
						    .jvm_watch = pipeline->jvm_watch,
						    .filters_processes = options->filters_processes,
						    .exits.is_silent = options->hides_exits };
	guard_caches(pipeline);
	return pipeline;
}

void pipeline_free(struct pipeline *pipeline)
{
	sample_namer_free(pipeline->namer);
	process_table_free(pipeline->processes);
	attribution_free(pipeline->attribution);
	lookahead_free(pipeline->lookahead);
	python_interpreters_free(pipeline->pythons);
	if (pipeline->time_attribution) {
		time_attribution_free(pipeline->time_attribution);
		sleepers_free(pipeline->sleepers);
	}
	file_store_release(pipeline->files);
	unwinder_free(pipeline->unwinder);
	runtimes_free(pipeline->runtimes);
	hotspot_watch_free(pipeline->jvm_watch);
	profile_free(pipeline->profile);
	fair_share_done(&pipeline->fair_share);
	memory_guard_done(&pipeline->guard);
	free(pipeline);
}

void pipeline_enlarge_caches(struct pipeline *pipeline, unsigned int doublings)
{
	unwinder_enlarge(pipeline->unwinder, doublings);
	sample_namer_enlarge(pipeline->namer, doublings);
}

void pipeline_see(struct pipeline *pipeline, struct event *event, bool selected)
{
	if (event->type == EVENT_SAMPLE) {
		attribution_see(pipeline->attribution, &event->sample);
		if (sleepers_is_sleeper(event))
			sleepers_see(pipeline->sleepers, event);
		return;
	}
	lookahead_see(pipeline->lookahead, event, selected);
	hotspot_watch_see(pipeline->jvm_watch, event);
	runtimes_see(pipeline->runtimes, event, selected);
}

void pipeline_preload(struct pipeline *pipeline, pid_t pid)
{
	process_table_preload(pipeline->processes, pid);
	python_interpreters_wait(pipeline->pythons);
}

void pipeline_consider_jvm(struct pipeline *pipeline, pid_t pid)
{
	hotspot_watch_consider(pipeline->jvm_watch, pid);
}

void pipeline_find_jvms(struct pipeline *pipeline)
{
	hotspot_watch_consider_all(pipeline->jvm_watch);
}

void pipeline_start(struct pipeline *pipeline, uint64_t start_ns, uint64_t period_ns)
{
	if (pipeline->time_attribution)
		time_attribution_start(pipeline->time_attribution, start_ns, period_ns);
}

void pipeline_stop(struct pipeline *pipeline, uint64_t end_ns)
{
	if (pipeline->time_attribution)
		time_attribution_stop(pipeline->time_attribution, end_ns);
}

static struct user_stack_trace unwind(struct pipeline *pipeline, struct process *process,
				      const struct event *event)
{
	const struct sample *sample = &event->sample;

	if (sample->user_stack != USER_STACK_COPIED && sample->user_stack != USER_STACK_WALKED)
		return (struct user_stack_trace){ .truncation = TRUNCATION_NONE };

	struct user_stack_trace trace =
		runtimes_walk(pipeline->runtimes, pipeline->unwinder, process, event);
	struct stale_finding stale =
		stale_code_find(&pipeline->stale_code, process, sample, &trace);

	/* The kernel does not report code that mremap() has moved. */
	if ((stale.has_doubt || (trace.count && trace.frames[0].code.kind == CODE_UNMAPPED)) &&
	    process_table_refresh(pipeline->processes, process, event->time_ns)) {
		trace = runtimes_walk(pipeline->runtimes, pipeline->unwinder, process, event);
		stale_code_trust(&pipeline->stale_code, process, sample, &trace);
		stale = stale_code_find(&pipeline->stale_code, process, sample, &trace);
	}
	if (stale.sound_frames < trace.count) {
		trace.frames[stale.sound_frames].code =
			(struct code_location){ .kind = CODE_UNMAPPED };
		trace.count = stale.sound_frames + 1;
		trace.truncation = TRUNCATION_NO_MAPPING;
	}
	runtimes_name_frames(pipeline->runtimes, event, &trace);
	return trace;
}

static void fetch_stack(struct pipeline *pipeline, const struct process *process,
			struct event *event)
{
	process_table_wait_for_files(process);
	python_interpreters_wait(pipeline->pythons);
	sleepers_complete(pipeline->sleepers, event, pipeline->batch);
	runtimes_learn(pipeline->runtimes, event);
}

static struct walked_sample walk_sample(struct pipeline *pipeline, struct event *event)
{
	struct process *process = process_table_sample(pipeline->processes, event);
	uint64_t owner = fair_share_owner(process);

	fair_share_begin(&pipeline->fair_share, owner, event);
	if (sleepers_is_sleeper(event))
		fetch_stack(pipeline, process, event);

	uint64_t refusals = memory_budget_refusals();
	struct user_stack_trace trace = unwind(pipeline, process, event);
	bool is_degraded = memory_budget_refusals() != refusals;

	fair_share_end(&pipeline->fair_share);
	if (trace.truncation == TRUNCATION_FILE_GONE && is_degraded)
		trace.truncation = TRUNCATION_MEMORY_LIMIT;
	if (trace.truncation == TRUNCATION_NONE && event->sample.kernel_frames.cut)
		trace.truncation = TRUNCATION_DEPTH_LIMIT;
	return (struct walked_sample){
		.event = event,
		.frames = trace.frames,
		.frame_count = trace.count,
		.owner = owner,
		.quality = { .truncation = trace.truncation, .guessed = trace.guessed },
		.is_degraded = is_degraded,
	};
}

static bool admits(struct pipeline *pipeline, const struct event *event)
{
	/* Our own waits are not timed, so our threads would not add up to the clock. */
	if (pipeline->time_attribution && event->pid == pipeline->own_pid) {
		pipeline->own_samples += event->sample.count;
		return false;
	}
	return attribution_admits(pipeline->attribution, &event->sample);
}

static void take_sample(struct pipeline *pipeline, struct event **rest, size_t rest_count)
{
	struct event *event = rest[0];
	bool was_dropped = !event->sample.count;

	if (!was_dropped && !admits(pipeline, event))
		return;
	if (pipeline->time_attribution)
		time_attribution_see(pipeline->time_attribution, event);
	if (was_dropped)
		return;
	process_table_read_ahead(pipeline->processes, rest, rest_count);
	if (profile_is_full(pipeline->profile) || !memory_budget_allows(TYPICAL_SAMPLE_BYTES)) {
		process_table_sample(pipeline->processes, event);
		sample_namer_add_without_frames(pipeline->namer, event);
		return;
	}

	bool had_jvm = runtimes_are_urgent(pipeline->runtimes, event->time_ns);
	struct walked_sample walked = walk_sample(pipeline, event);

	sample_namer_add(pipeline->namer, &walked,
			 !had_jvm && runtimes_are_urgent(pipeline->runtimes, event->time_ns));
	if (sleepers_is_sleeper(event))
		job_release(TAKE(event->early_job)); /* a batch may have thousands of copies */
}

/* Left to their limits, these caches would grow for hours with what is long gone. */
static void expire_if_due(struct pipeline *pipeline, uint64_t horizon_ns)
{
	if (!pipeline->expired_ns)
		pipeline->expired_ns = horizon_ns;
	if (horizon_ns - pipeline->expired_ns < EXPIRY_INTERVAL_NS)
		return;
	pipeline->expired_ns = horizon_ns;
	attribution_expire(pipeline->attribution, pipeline->processes);
	runtimes_expire(pipeline->runtimes);
}

/* This goes through all processes and files, and a large host has dozens of batches a second. */
static void tidy_up(struct pipeline *pipeline, uint64_t horizon_ns)
{
	if (sample_namer_has_deferred(pipeline->namer) ||
	    horizon_ns < pipeline->tidied_ns + TIDYING_INTERVAL_NS)
		return;
	pipeline->tidied_ns = horizon_ns;
	if (pipeline->time_attribution)
		time_attribution_end_batch(pipeline->time_attribution, horizon_ns);
	attribution_end_batch(pipeline->attribution, pipeline->profile);
	process_table_end_batch(pipeline->processes, horizon_ns);
	runtimes_end_batch(pipeline->runtimes, horizon_ns);
	hotspot_watch_end_batch(pipeline->jvm_watch, horizon_ns);
	fair_share_tidy(&pipeline->fair_share);
	expire_if_due(pipeline, horizon_ns);
}

void pipeline_take(struct pipeline *pipeline, struct event_list *batch, uint64_t horizon_ns)
{
	pipeline->batch = batch;
	runtimes_begin_batch(pipeline->runtimes, batch);
	vector_for_each(event, batch) {
		event_list_prefetch_after(batch, event - batch->items);
		make_room(pipeline);
		if ((*event)->type == EVENT_KERNEL_SYMBOL || (*event)->type == EVENT_GAP)
			sample_namer_apply(pipeline->namer, *event);
		if ((*event)->type == EVENT_EXEC_BEGIN)
			hotspot_watch_end(pipeline->jvm_watch, *event);
		if ((*event)->type == EVENT_SAMPLE)
			take_sample(pipeline, event, batch->items + batch->count - event);
		else if ((*event)->type == EVENT_WAIT_REPORT)
			time_attribution_see(pipeline->time_attribution, *event);
		else
			process_table_apply(pipeline->processes, *event);
	}
	event_list_done(batch);
	sample_namer_catch_up(pipeline->namer, horizon_ns,
			      runtimes_are_urgent(pipeline->runtimes, horizon_ns));
	tidy_up(pipeline, horizon_ns);
	memory_budget_measure_room();
	make_room(pipeline);
}

uint64_t pipeline_filtered_samples(const struct pipeline *pipeline)
{
	return attribution_filtered_samples(pipeline->attribution) + pipeline->own_samples;
}

static void write_all(struct pipeline *pipeline, uint64_t end_ns, struct profile *next)
{
	sample_namer_flush(pipeline->namer);
	if (pipeline->time_attribution)
		time_attribution_settle(pipeline->time_attribution, end_ns);
	attribution_flush(pipeline->attribution, pipeline->profile, next);
}

struct profile *pipeline_cut(struct pipeline *pipeline, uint64_t end_ns)
{
	struct profile *profile = pipeline->profile;
	struct profile *next = profile_new(pipeline->options.max_profile_bytes);

	write_all(pipeline, end_ns, next);
	pipeline->profile = next;
	sample_namer_set_profile(pipeline->namer, pipeline->profile);
	if (pipeline->time_attribution)
		time_attribution_set_profile(pipeline->time_attribution, pipeline->profile);
	return profile;
}

void pipeline_finish(struct pipeline *pipeline)
{
	write_all(pipeline, UINT64_MAX, NULL);
	attribution_advise(pipeline->attribution);
	process_table_retire_all(pipeline->processes);
	exit_report_flush(&pipeline->report.exits);
	pipeline->summary->files_over_limits = file_store_files_over_limits(pipeline->files);
	runtimes_advise(pipeline->runtimes);
}

struct profile *pipeline_profile(const struct pipeline *pipeline)
{
	return pipeline->profile;
}

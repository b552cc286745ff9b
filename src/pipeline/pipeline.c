#include "pipeline/pipeline.h"

#include <unistd.h>

#include "base/memory_budget.h"
#include "pipeline/namer.h"
#include "pipeline/walker.h"
#include "runtime/table.h"

#define TIDYING_INTERVAL_NS (500 * NS_PER_MS)
/* Tidying needs the namer idle. Unless it is overdue, it waits less than a short batch lasts. */
#define TIDYING_PATIENCE_NS (20 * NS_PER_MS)
#define TIDYING_OVERDUE_NS (2 * NS_PER_S)
#define EXPIRY_INTERVAL_NS (120 * NS_PER_S)
#define MAX_TABLE_BYTES (256 * MIB)
#define TIGHT_ROOM_BYTES (32 * MIB) /* the symbols of a few large programs */
#define TYPICAL_SAMPLE_BYTES (4 * KIB) /* what one adds to the profile and the small caches */

struct pipeline {
	struct summary *summary;
	struct file_store *files;
	struct attribution *attribution;
	struct walker *walker;
	struct namer *namer;
	struct heap_ledger *heap; /* NULL unless that is the quantity */
	struct memory_guard guard;
	struct sample_listener listener;
	pid_t unwanted_pid; /* our own, if waits are timed */
	_Atomic(uint64_t) unwanted_samples, blocks_without_room;
	uint64_t tidied_ns, expired_ns;
};

static void await_names(struct pipeline *pipeline)
{
	walker_flush(pipeline->walker);
	naming_queue_await_idle(namer_queue(pipeline->namer), UINT64_MAX);
}

static bool evict_tables(void *context, size_t bytes)
{
	struct pipeline *pipeline = context;

	await_names(pipeline);
	return file_store_evict(pipeline->files, bytes);
}

static struct walker *new_walker(struct pipeline *pipeline, const struct pipeline_options *options,
				 struct event_source source)
{
	return walker_new(&(struct walker_options){
		.runtimes = options->runtimes ?: &runtime_table[0],
		.host = { source, options->detail.lines },
		.sleeper_stack_bytes = options->stack_bytes,
		.copies_deep_stacks = options->copies_deep_stacks,
		.files = pipeline->files,
		.report = { .summary = pipeline->summary,
			    .attribution = pipeline->attribution,
			    .filters_processes = options->filters_processes,
			    .exits.is_silent = options->hides_exits },
		.queue = namer_queue(pipeline->namer),
		.lane_count = options->lane_count,
		.cache_doublings = options->cache_doublings,
	});
}

struct pipeline *pipeline_new(const struct pipeline_options *options, struct summary *summary)
{
	struct pipeline *pipeline = xzalloc(sizeof(*pipeline));
	struct event_source source = options->source ? *options->source : event_source_none;
	bool has_waits = quantity_has_waits(options->quantity);

	summary->quantity = options->quantity;
	pipeline->summary = summary;
	pipeline->listener = options->listener;
	/* Our own waits are not timed, so our threads would not add up to the clock. */
	pipeline->unwanted_pid = has_waits ? getpid() : -1;
	pipeline->files = file_store_new(MAX_TABLE_BYTES, options->debug_folders,
					 options->detail.inlines || options->detail.lines);
	if (options->quantity == QUANTITY_HEAP)
		pipeline->heap = heap_ledger_new(source);
	pipeline->attribution = attribution_new(
		&(struct attribution_options){ options->grouping, options->labels, options->times,
					       options->filter, options->host, source,
					       summary->culprits, has_waits ? &summary->time : NULL,
					       pipeline->heap },
		&summary->samples);
	pipeline->namer = namer_new(&(struct namer_options){
		options->detail, options->max_profile_bytes, selector_is_set(&options->filter),
		options->min_wait_ns, options->times, pipeline->attribution, summary });
	namer_enlarge(pipeline->namer, options->cache_doublings);
	pipeline->walker = new_walker(pipeline, options, source);
	memory_guard_add(&pipeline->guard,
			 (struct guarded_cache){ .evict = evict_tables, .cache = pipeline });
	walker_guard_caches(pipeline->walker, &pipeline->guard);
	return pipeline;
}

void pipeline_free(struct pipeline *pipeline)
{
	namer_free(pipeline->namer);
	walker_free(pipeline->walker);
	attribution_free(pipeline->attribution);
	if (pipeline->heap)
		heap_ledger_free(pipeline->heap);
	file_store_release(pipeline->files);
	memory_guard_done(&pipeline->guard);
	free(pipeline);
}

bool pipeline_see(struct pipeline *pipeline, struct event *event, bool selected)
{
	if (event->type == EVENT_SAMPLE)
		attribution_see(pipeline->attribution, event);
	return walker_see(pipeline->walker, event, selected);
}

bool pipeline_preload(struct pipeline *pipeline, pid_t pid)
{
	return walker_preload(pipeline->walker, pid);
}

void pipeline_survey(struct pipeline *pipeline, const struct pid_list *pids)
{
	walker_survey(pipeline->walker, pids);
}

bool pipeline_wants_container(struct pipeline *pipeline, const char id[CONTAINER_ID_SIZE])
{
	return attribution_wants(pipeline->attribution, id);
}

int pipeline_start(struct pipeline *pipeline, uint64_t start_ns, uint64_t period_ns)
{
	pipeline->tidied_ns = start_ns - MIN(start_ns, TIDYING_INTERVAL_NS);
	pipeline->expired_ns = start_ns;
	return namer_start(pipeline->namer, start_ns, period_ns) ?: walker_start(pipeline->walker);
}

void pipeline_stop(struct pipeline *pipeline, uint64_t end_ns)
{
	namer_stop_time(pipeline->namer, end_ns);
}

void pipeline_note_survivors(struct pipeline *pipeline, uint64_t end_ns)
{
	if (pipeline->heap)
		heap_ledger_note_survivors(pipeline->heap, end_ns);
}

static bool is_short_of_memory(const struct pipeline *pipeline)
{
	return namer_is_full(pipeline->namer) || !memory_budget_allows(TYPICAL_SAMPLE_BYTES);
}

/* A waker that the filters leave out keeps its name and its kernel frames. */
static void take_waker(struct pipeline *pipeline, struct event_list *batch, size_t index)
{
	struct event **event = &batch->items[index];
	const struct traced_sample waker = traced_sample_of(*event);

	if ((*event)->pid && attribution_passes_now(pipeline->attribution, &waker)) {
		walker_walk(pipeline->walker, index, is_short_of_memory(pipeline));
		return;
	}
	(*event)->sample.user_stack = USER_STACK_NONE;
	walker_pass_on(pipeline->walker, TAKE(*event));
}

static bool admits(struct pipeline *pipeline, const struct traced_sample *sample,
		   const char *cgroup_name)
{
	if (!attribution_admits(pipeline->attribution, sample, cgroup_name))
		return false;
	if (pipeline->listener.see)
		pipeline->listener.see(pipeline->listener.context, sample);
	return true;
}

static bool needs_stack(struct pipeline *pipeline, const struct event *event)
{
	enum heap_verdict verdict =
		pipeline->heap ? heap_ledger_take_sample(pipeline->heap, event) : HEAP_FOLLOWED;

	if (verdict == HEAP_NOTHING_GAINED)
		pipeline->unwanted_samples++;
	if (verdict == HEAP_NO_ROOM)
		pipeline->blocks_without_room++;
	return verdict == HEAP_FOLLOWED;
}

static void take_sample(struct pipeline *pipeline, struct event_list *batch, size_t index)
{
	struct event **event = &batch->items[index];
	const struct traced_sample sample = traced_sample_of(*event);

	/* Of a wait that was dropped on its way, the start still counts. */
	if (!sample.count)
		walker_pass_on(pipeline->walker, TAKE(*event));
	else if (sample.wake_up.id)
		take_waker(pipeline, batch, index);
	else if ((*event)->pid == pipeline->unwanted_pid)
		pipeline->unwanted_samples += sample.count;
	else if (admits(pipeline, &sample, (*event)->sample.cgroup_name) &&
		 needs_stack(pipeline, *event))
		walker_walk(pipeline->walker, index, is_short_of_memory(pipeline));
}

static void take_event(struct pipeline *pipeline, struct event_list *batch, size_t index)
{
	struct event **event = &batch->items[index];

	switch ((*event)->type) {
	case EVENT_SAMPLE:
		take_sample(pipeline, batch, index);
		break;
	case EVENT_WAIT_REPORT:
		walker_pass_on(pipeline->walker, TAKE(*event));
		break;
	case EVENT_GAP:
	case EVENT_KERNEL_SYMBOL:
		/* These bear on the kernel frames of all lanes. */
		walker_flush(pipeline->walker);
		walker_apply(pipeline->walker, *event);
		walker_pass_on(pipeline->walker, TAKE(*event));
		walker_flush(pipeline->walker);
		break;
	default:
		if (pipeline->heap)
			heap_ledger_apply(pipeline->heap, *event);
		if ((*event)->type != EVENT_HEAP_CHANGE)
			walker_apply(pipeline->walker, *event);
		break;
	}
}

/* This goes through all processes and files, and a large host has dozens of batches a second. */
static void tidy_if_due(struct pipeline *pipeline, uint64_t horizon_ns)
{
	bool is_overdue = horizon_ns >= pipeline->tidied_ns + TIDYING_OVERDUE_NS;

	if (horizon_ns < pipeline->tidied_ns + TIDYING_INTERVAL_NS ||
	    !naming_queue_await_idle(namer_queue(pipeline->namer),
				     is_overdue ? UINT64_MAX
						: clock_now_ns() + TIDYING_PATIENCE_NS))
		return;
	pipeline->tidied_ns = horizon_ns;
	namer_tidy(pipeline->namer, horizon_ns);
	walker_tidy(pipeline->walker, horizon_ns);
	if (pipeline->heap)
		heap_ledger_tidy(pipeline->heap, pipeline_profile(pipeline), horizon_ns);

	/* Left to their limits, some caches would grow for hours with what is long gone. */
	if (horizon_ns < pipeline->expired_ns + EXPIRY_INTERVAL_NS)
		return;
	pipeline->expired_ns = horizon_ns;
	walker_expire(pipeline->walker);
	file_store_expire(pipeline->files);
}

static void make_room(struct pipeline *pipeline)
{
	/* Else the namer could be refused a table for many samples before the guard hears of it. */
	if (memory_budget_room() < TIGHT_ROOM_BYTES && !walker_reads_live_memory(pipeline->walker))
		await_names(pipeline);
	pipeline->summary->memory.evictions += memory_guard_check(&pipeline->guard);
}

void pipeline_take(struct pipeline *pipeline, struct event_list *batch, uint64_t horizon_ns)
{
	walker_begin_batch(pipeline->walker, batch);
	for (size_t i = 0; i < batch->count; i++) {
		event_list_prefetch_after(batch, i);
		make_room(pipeline);
		take_event(pipeline, batch, i);
	}
	walker_flush(pipeline->walker);
	event_list_done(batch);
	tidy_if_due(pipeline, horizon_ns);
	memory_budget_measure_room();
	make_room(pipeline);
}

struct account pipeline_progress(const struct pipeline *pipeline)
{
	return namer_progress(pipeline->namer);
}

uint64_t pipeline_filtered_samples(const struct pipeline *pipeline)
{
	return attribution_filtered_samples(pipeline->attribution) + pipeline->unwanted_samples;
}

uint64_t pipeline_blocks_without_room(const struct pipeline *pipeline)
{
	return pipeline->blocks_without_room;
}

struct profile *pipeline_cut(struct pipeline *pipeline, uint64_t end_ns)
{
	await_names(pipeline);
	return namer_cut(pipeline->namer, end_ns);
}

void pipeline_finish(struct pipeline *pipeline)
{
	await_names(pipeline);
	namer_finish(pipeline->namer);
	if (pipeline->heap)
		heap_ledger_finish(pipeline->heap, pipeline_profile(pipeline),
				   &pipeline->summary->heap);
	attribution_advise(pipeline->attribution);
	walker_finish(pipeline->walker);
	pipeline->summary->files_over_limits = file_store_files_over_limits(pipeline->files);
}

struct profile *pipeline_profile(const struct pipeline *pipeline)
{
	return namer_profile(pipeline->namer);
}

struct attribution *pipeline_attribution(const struct pipeline *pipeline)
{
	return pipeline->attribution;
}

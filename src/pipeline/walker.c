#include "pipeline/walker.h"

#include "pipeline/fair_share.h"
#include "pipeline/sleepers.h"
#include "pipeline/stale_code.h"
#include "runtime/survey.h"

/* Enough for thousands of processes. The start waits no longer for a sick filesystem. */
#define SURVEY_NS NS_PER_S

struct walker {
	struct file_store *files;
	struct lookahead *lookahead;
	struct process_table *processes;
	struct unwinder *unwinder;
	struct runtimes *runtimes;
	struct sleepers sleepers;
	struct process_report report;
	struct fair_share fair_share;
	struct stale_code stale_code;
	const struct event_list *batch; /* in hand */
};

struct walker *walker_new(const struct walker_options *options)
{
	struct walker *walker = xzalloc(sizeof(*walker));

	walker->files = options->files;
	walker->runtimes = runtimes_new(options->runtimes, options->files, options->host);
	walker->lookahead = lookahead_new(options->files, options->host.source);
	walker->report = options->report;
	walker->report.runtimes = walker->runtimes;
	walker->processes = process_table_new(options->files, walker->lookahead,
					      process_report_listener(&walker->report));
	walker->unwinder = unwinder_new();
	walker->sleepers =
		(struct sleepers){ runtimes_script_files(walker->runtimes),
				   options->sleeper_stack_bytes, options->host.wants_lines };
	fair_share_init(&walker->fair_share);
	return walker;
}

void walker_free(struct walker *walker)
{
	process_table_free(walker->processes);
	lookahead_free(walker->lookahead);
	runtimes_free(walker->runtimes);
	unwinder_free(walker->unwinder);
	fair_share_done(&walker->fair_share);
	free(walker);
}

void walker_enlarge(struct walker *walker, unsigned int doublings)
{
	unwinder_enlarge(walker->unwinder, doublings);
}

static bool evict_names(void *context, size_t bytes)
{
	struct walker *walker = context;

	return runtimes_evict(walker->runtimes, walker->processes, bytes);
}

static bool evict_mappings(void *processes, size_t bytes)
{
	return process_table_evict(processes, bytes);
}

void walker_guard_caches(struct walker *walker, struct memory_guard *guard)
{
	memory_guard_add(guard, (struct guarded_cache){ .evict = evict_names, .cache = walker });
	memory_guard_add(guard, (struct guarded_cache){ evict_mappings, walker->processes,
							.is_last_resort = true });
}

bool walker_see(struct walker *walker, struct event *event, bool selected)
{
	if (sleepers_is_sleeper(event))
		sleepers_see(&walker->sleepers, event);
	if (event->type == EVENT_SAMPLE)
		return false;

	bool is_strange = lookahead_see(walker->lookahead, event, selected);
	runtimes_see(walker->runtimes, event, selected);
	return is_strange;
}

void walker_preload(struct walker *walker, pid_t pid)
{
	process_table_preload(walker->processes, pid);
}

void walker_survey(struct walker *walker, const struct pid_list *pids)
{
	uint64_t limit_ns = clock_now_ns() + SURVEY_NS;

	survey_processes(walker->files, pids, limit_ns);
	script_files_wait(runtimes_script_files(walker->runtimes), limit_ns);
}

void walker_begin_batch(struct walker *walker, const struct event_list *batch)
{
	walker->batch = batch;
	runtimes_begin_batch(walker->runtimes, batch, walker->processes);
}

void walker_apply(struct walker *walker, const struct event *event)
{
	if (event->type == EVENT_EXEC_BEGIN)
		free(runtimes_end_program(walker->runtimes, event).report_path);
	process_table_apply(walker->processes, event);
}

static struct user_stack_trace unwind(struct walker *walker, struct process *process,
				      const struct event *event)
{
	const struct sample *sample = &event->sample;

	if (sample->user_stack != USER_STACK_COPIED && sample->user_stack != USER_STACK_WALKED)
		return (struct user_stack_trace){ .truncation = TRUNCATION_NONE };

	struct user_stack_trace trace =
		runtimes_walk(walker->runtimes, walker->unwinder, process, event);
	struct stale_finding stale = stale_code_find(&walker->stale_code, process, sample, &trace);

	/* The kernel does not report code that mremap() has moved. */
	bool may_have_moved = trace.count && trace.frames[0].code.kind == CODE_UNMAPPED;
	/* They are sought through the parent, which may be gone. */
	bool lacks_inherited_file =
		trace.truncation == TRUNCATION_FILE_GONE && process->has_inherited_files;

	if ((stale.has_doubt || may_have_moved || lacks_inherited_file) &&
	    process_table_refresh(walker->processes, process, event->time_ns)) {
		trace = runtimes_walk(walker->runtimes, walker->unwinder, process, event);
		stale_code_trust(&walker->stale_code, process, sample, &trace);
		stale = stale_code_find(&walker->stale_code, process, sample, &trace);
	}
	if (stale.sound_frames != SIZE_MAX) {
		trace.frames[stale.sound_frames].code =
			(struct code_location){ .kind = CODE_UNMAPPED };
		trace.count = stale.sound_frames + 1;
		trace.truncation = TRUNCATION_NO_MAPPING;
	}
	runtimes_name_frames(walker->runtimes, process, event, &trace);
	return trace;
}

static void fetch_stack(struct walker *walker, const struct process *process, struct event *event)
{
	process_table_wait_for_files(process);
	script_files_wait(runtimes_script_files(walker->runtimes), UINT64_MAX);
	sleepers_complete(&walker->sleepers, event, walker->batch);
	runtimes_learn(walker->runtimes, event);
}

void walker_walk(struct walker *walker, size_t index, struct walked_sample *walked)
{
	struct event *event = walker->batch->items[index];

	process_table_read_ahead(walker->processes, walker->batch->items + index,
				 walker->batch->count - index);

	struct process *process = process_table_sample(walker->processes, event);
	if (walked->is_bare)
		return;

	walked->owner = fair_share_owner(process);
	fair_share_begin(&walker->fair_share, walked->owner, &walked->sample);
	if (sleepers_is_sleeper(event))
		fetch_stack(walker, process, event);

	struct user_stack_trace trace = unwind(walker, process, event);

	fair_share_end(&walker->fair_share);
	if (trace.truncation == TRUNCATION_NONE && event->sample.kernel_frames.cut)
		trace.truncation = TRUNCATION_DEPTH_LIMIT;
	walked->sample.quality = (struct stack_quality){ trace.truncation, trace.guessed,
							 .lacked_memory = trace.lacked_memory };
	walked->user_stack = event->sample.user_stack;
	walked->user_frames = trace.frames;
	walked->user_frame_count = trace.count;
	walked->kernel_frames = event->sample.kernel_frames;
}

bool walker_reads_live_memory(const struct walker *walker)
{
	return runtimes_read_live_memory(walker->runtimes);
}

void walker_tidy(struct walker *walker, uint64_t horizon_ns)
{
	process_table_end_batch(walker->processes, horizon_ns);
	runtimes_tidy(walker->runtimes, horizon_ns);
	fair_share_tidy(&walker->fair_share);
}

void walker_expire(struct walker *walker)
{
	attribution_expire(walker->report.attribution, walker->processes);
	runtimes_expire(walker->processes);
}

void walker_finish(struct walker *walker)
{
	process_table_retire_all(walker->processes);
	exit_report_flush(&walker->report.exits);
	runtimes_advise(walker->runtimes);
}

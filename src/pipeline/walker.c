#include "pipeline/walker.h"

#include "base/threads/crew.h"
#include "pipeline/lane.h"
#include "pipeline/sleepers.h"
#include "runtime/survey.h"

/* Enough for thousands of processes. The start waits no longer for a sick filesystem. */
#define SURVEY_NS NS_PER_S
/* Each change of a process searches its lane's queue, and the stacks of sleepers are held. */
#define MAX_QUEUED 1024
#define MAX_FETCHED_BYTES (2 * MIB)
#define FIRST_READER_NUMBER 2 /* after the walker's and the namer's */

struct walker {
	struct file_store *files;
	struct lookahead *lookahead;
	struct process_table *processes;
	struct runtimes *runtimes;
	struct sleepers sleepers;
	struct process_report report;
	struct lane *lanes[WALKER_MAX_LANES];
	size_t lane_count;
	struct crew *crew;
	size_t queued, fetched_bytes; /* since the last flush */
	const struct event_list *batch; /* in hand */
};

static void begin_lane_thread(size_t number)
{
	foreign_file_set_reader(FIRST_READER_NUMBER + (unsigned int)number);
}

static bool has_work_in_lane(void *walker, size_t number)
{
	return lane_has_work(((struct walker *)walker)->lanes[number]);
}

static void run_lane(void *walker, size_t number)
{
	lane_run(((struct walker *)walker)->lanes[number]);
}

static void make_lanes(struct walker *walker, const struct walker_options *options)
{
	walker->lane_count = MAX(1, MIN(options->lane_count, WALKER_MAX_LANES));
	for (size_t i = 0; i < walker->lane_count; i++)
		walker->lanes[i] = lane_new(
			&(struct lane_options){ walker->processes, walker->runtimes, options->queue,
						options->cache_doublings, options->host.source });
	walker->crew = crew_new(&(struct crew_options){ walker->lane_count, "hostprof-lane",
							PRESSURE_LIVE_MEMORY, begin_lane_thread,
							has_work_in_lane, run_lane, walker });
}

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
	walker->sleepers =
		(struct sleepers){ runtimes_script_files(walker->runtimes),
				   options->sleeper_stack_bytes, options->copies_deep_stacks,
				   options->host.wants_lines };
	make_lanes(walker, options);
	return walker;
}

void walker_free(struct walker *walker)
{
	crew_free(walker->crew);
	for (size_t i = 0; i < walker->lane_count; i++)
		lane_free(walker->lanes[i]);
	process_table_free(walker->processes);
	lookahead_free(walker->lookahead);
	runtimes_free(walker->runtimes);
	free(walker);
}

int walker_start(struct walker *walker)
{
	return crew_start(walker->crew);
}

static bool evict_names(void *context, size_t bytes)
{
	struct walker *walker = context;

	walker_flush(walker);
	return runtimes_evict(walker->runtimes, walker->processes, bytes);
}

static bool evict_mappings(void *context, size_t bytes)
{
	struct walker *walker = context;

	walker_flush(walker);
	return process_table_evict(walker->processes, bytes);
}

void walker_guard_caches(struct walker *walker, struct memory_guard *guard)
{
	memory_guard_add(guard, (struct guarded_cache){ .evict = evict_names, .cache = walker });
	memory_guard_add(guard,
			 (struct guarded_cache){ evict_mappings, walker, .is_last_resort = true });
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

bool walker_preload(struct walker *walker, pid_t pid)
{
	return process_table_preload(walker->processes, pid);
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
	runtimes_begin_batch(walker->runtimes, batch);
}

static struct lane *lane_of(const struct walker *walker, pid_t pid)
{
	return walker->lanes[(uint32_t)pid % walker->lane_count];
}

/* Walks the samples whose processes the table is about to change. */
static void make_way_for(struct walker *walker, const struct event *event)
{
	if (process_table_reach(walker->processes, event) == REACH_NONE)
		return;
	lane_run_process(lane_of(walker, event->pid), event->pid);
	/* Asked again, since those walks may have added mappings. */
	if (process_table_reach(walker->processes, event) == REACH_ALL_PROCESSES)
		walker_flush(walker);
}

void walker_apply(struct walker *walker, const struct event *event)
{
	make_way_for(walker, event);
	if (event->type == EVENT_EXEC_BEGIN)
		free(runtimes_end_program(walker->runtimes, event).report_path);
	process_table_apply(walker->processes, event);
}

static void fetch_stack(struct walker *walker, const struct process *process, struct event *event)
{
	process_table_wait_for_files(process);
	script_files_wait(runtimes_script_files(walker->runtimes), UINT64_MAX);
	sleepers_complete(&walker->sleepers, event, walker->batch);
	runtimes_learn(walker->runtimes, event);
	for (size_t i = 0; i < event->sample.piece_count; i++)
		walker->fetched_bytes += event->sample.pieces[i].size;
}

static void enqueue(struct walker *walker, struct event *event, struct process *process)
{
	lane_add(lane_of(walker, event->pid), event, process);
	if (++walker->queued >= MAX_QUEUED || walker->fetched_bytes >= MAX_FETCHED_BYTES)
		walker_flush(walker);
}

void walker_walk(struct walker *walker, size_t index, bool is_bare)
{
	struct event **events = walker->batch->items + index, *event = *events;

	make_way_for(walker, event);
	process_table_read_ahead(walker->processes, events, walker->batch->count - index);

	struct process *process = process_table_sample(walker->processes, event);
	if (!is_bare && sleepers_is_sleeper(event))
		fetch_stack(walker, process, event);
	enqueue(walker, TAKE(*events), is_bare ? NULL : process);
}

void walker_pass_on(struct walker *walker, struct event *event)
{
	enqueue(walker, event, NULL);
}

void walker_flush(struct walker *walker)
{
	crew_run(walker->crew);
	walker->queued = walker->fetched_bytes = 0;
}

bool walker_reads_live_memory(const struct walker *walker)
{
	return runtimes_read_live_memory(walker->runtimes);
}

void walker_tidy(struct walker *walker, uint64_t horizon_ns)
{
	process_table_end_batch(walker->processes, horizon_ns);
	runtimes_tidy(walker->runtimes, horizon_ns);
	for (size_t i = 0; i < walker->lane_count; i++)
		lane_tidy(walker->lanes[i]);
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

#include "pipeline/lane.h"

#include "pipeline/fair_share.h"
#include "pipeline/stack_lesson.h"
#include "pipeline/stale_code.h"

struct task {
	pid_t pid; /* repeated here, so that a search touches no event */
	struct event *event;
	struct process *process;
};

struct tasks {
	struct task *items; /* as in VECTOR() */
	size_t count, capacity;
};

struct lane {
	struct lane_options options;
	struct tasks tasks, chosen;
	struct unwinder *unwinder;
	struct runtimes_scratch *scratch;
	struct fair_share fair_share;
	struct stale_code stale_code;
	struct naming_giver giver;
};

struct lane *lane_new(const struct lane_options *options)
{
	struct lane *lane = xzalloc(sizeof(*lane));

	lane->options = *options;
	lane->unwinder = unwinder_new();
	unwinder_enlarge(lane->unwinder, options->cache_doublings);
	lane->scratch = runtimes_scratch_new(options->runtimes);
	fair_share_init(&lane->fair_share);
	lane->giver.queue = options->queue;
	return lane;
}

void lane_free(struct lane *lane)
{
	vector_done(&lane->tasks);
	vector_done(&lane->chosen);
	unwinder_free(lane->unwinder);
	runtimes_scratch_free(lane->scratch);
	fair_share_done(&lane->fair_share);
	free(lane);
}

void lane_add(struct lane *lane, struct event *event, struct process *process)
{
	vector_push(&lane->tasks, (struct task){ event->pid, event, process });
}

bool lane_has_work(const struct lane *lane)
{
	return lane->tasks.count || lane->giver.chunk;
}

static struct user_stack_trace unwind(struct lane *lane, struct process *process,
				      const struct event *event)
{
	const struct sample *sample = &event->sample;
	struct runtimes *runtimes = lane->options.runtimes;

	if (!sample_has_user_stack(sample))
		return (struct user_stack_trace){ .truncation = TRUNCATION_NONE };

	struct user_stack_trace trace = runtimes_walk(runtimes, lane->unwinder, process, event);
	struct stale_finding stale = stale_code_find(&lane->stale_code, process, sample, &trace);

	/* The kernel does not report code that mremap() has moved. */
	bool may_have_moved = trace.count && trace.frames[0].code.kind == CODE_UNMAPPED;
	/* They are sought through the parent, which may be gone. */
	bool lacks_inherited_file =
		trace.truncation == TRUNCATION_FILE_GONE && process->has_inherited_files;

	if ((stale.has_doubt || may_have_moved || lacks_inherited_file) &&
	    process_table_refresh(lane->options.processes, process, event->time_ns)) {
		trace = runtimes_walk(runtimes, lane->unwinder, process, event);
		stale_code_trust(&lane->stale_code, process, sample, &trace);
		stale = stale_code_find(&lane->stale_code, process, sample, &trace);
	}
	if (stale.sound_frames != SIZE_MAX) {
		trace.frames[stale.sound_frames].code =
			(struct code_location){ .kind = CODE_UNMAPPED };
		trace.count = stale.sound_frames + 1;
		trace.truncation = TRUNCATION_NO_MAPPING;
	}

	const struct event_source *source = &lane->options.source;
	struct stack_lesson lesson;

	if (!sample->wait.is_swept && stack_lesson_of(sample, &trace, &lesson))
		source->teach_stack(source->context, process->pid, sample->tid, &lesson);
	runtimes_name_frames(runtimes, lane->scratch, process, event, &trace);
	return trace;
}

static void walk(struct lane *lane, const struct task *task, struct walked_sample *walked)
{
	const struct sample *sample = &task->event->sample;

	walked->owner = fair_share_owner(task->process);
	fair_share_begin(&lane->fair_share, walked->owner, &walked->sample);

	struct user_stack_trace trace = unwind(lane, task->process, task->event);

	fair_share_end(&lane->fair_share);
	if (trace.truncation == TRUNCATION_NONE && sample->kernel_frames.cut)
		trace.truncation = TRUNCATION_DEPTH_LIMIT;
	walked->sample.quality = (struct stack_quality){ trace.truncation, trace.guessed,
							 .lacked_memory = trace.lacked_memory };
	walked->user_stack = sample->user_stack;
	walked->user_frames = trace.frames;
	walked->user_frame_count = trace.count;
}

static void run_task(struct lane *lane, const struct task *task)
{
	if (task->event->type != EVENT_SAMPLE) {
		naming_queue_give_event(&lane->giver, task->event);
		return;
	}

	const struct sample *sample = &task->event->sample;
	bool needs_process = !sample->wake_up.id || sample->user_stack != USER_STACK_NONE;
	struct walked_sample walked = { .sample = traced_sample_of(task->event),
					.kernel_frames = sample->kernel_frames,
					.is_bare = needs_process && !task->process };

	if (task->process)
		walk(lane, task, &walked);
	lane->giver.is_hurried = runtimes_read_live_memory(lane->options.runtimes);
	naming_queue_give_sample(&lane->giver, &walked);
	event_release(task->event);
}

static void run_tasks(struct lane *lane, struct tasks *tasks)
{
	vector_for_each(task, tasks) {
		if (task->process)
			runtimes_foresee(task->process, task->event);
	}
	for (size_t i = 0; i < tasks->count; i++) {
		if (i + 1 < tasks->count)
			event_prefetch(tasks->items[i + 1].event);
		run_task(lane, &tasks->items[i]);
	}
	tasks->count = 0;
}

void lane_run(struct lane *lane)
{
	run_tasks(lane, &lane->tasks);
	naming_queue_flush(&lane->giver);
}

void lane_run_process(struct lane *lane, pid_t pid)
{
	size_t kept = 0;

	while (kept < lane->tasks.count && lane->tasks.items[kept].pid != pid)
		kept++;
	for (size_t i = kept; i < lane->tasks.count; i++) {
		if (lane->tasks.items[i].pid == pid)
			vector_push(&lane->chosen, lane->tasks.items[i]);
		else
			lane->tasks.items[kept++] = lane->tasks.items[i];
	}
	lane->tasks.count = kept;
	run_tasks(lane, &lane->chosen);
}

void lane_tidy(struct lane *lane)
{
	fair_share_tidy(&lane->fair_share);
}

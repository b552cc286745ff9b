#include "profile/summary.h"

#include <string.h>

#include "base/macros.h"

#define TEXTS_OF(process)                                                                         \
	{                                                                                         \
		&(process)->comm, &(process)->exe, &(process)->build_id, &(process)->runtime,     \
			&(process)->runtime_version, &(process)->container,                       \
			&(process)->container_name, &(process)->image, &(process)->pod_namespace, \
			&(process)->pod                                                           \
	}

void summary_process_done(struct summary_process *process)
{
	char **texts[] = TEXTS_OF(process);

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		free(*texts[i]);
}

static char *copy_text(struct arena *room, const char *text)
{
	size_t size = text ? strlen(text) + 1 : 0;

	return text ? memcpy(arena_alloc(room, size), text, size) : NULL;
}

static void copy_texts(struct arena *room, struct summary_process *process)
{
	char **texts[] = TEXTS_OF(process);

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		*texts[i] = copy_text(room, *texts[i]);
}

static void drop_last_process(struct summary *summary)
{
	summary->processes.count--;
	if (++summary->processes_left_out % SUMMARY_MAX_PROCESSES)
		return;

	struct arena room = { 0 };

	vector_for_each(process, &summary->processes)
		copy_texts(&room, process);
	arena_done(&summary->process_texts);
	summary->process_texts = room;
}

/* The list is kept in order, most samples first, so the one to drop is its last. */
void summary_add_process(struct summary *summary, struct summary_process process)
{
	vector_reserve(&summary->processes, summary->processes.count + 1);

	struct summary_process *list = summary->processes.items;
	size_t at = summary->processes.count++;

	for (; at > 0 && list[at - 1].samples < process.samples; at--)
		list[at] = list[at - 1];
	list[at] = process;
	if (at < SUMMARY_MAX_PROCESSES)
		copy_texts(&summary->process_texts, &list[at]);
	summary_process_done(&process);
	if (summary->processes.count > SUMMARY_MAX_PROCESSES)
		drop_last_process(summary);
}

static struct oom_kill *copy_oom_kill(const struct oom_kill *kill)
{
	size_t path_size = kill->cgroup ? strlen(kill->cgroup) + 1 : 0;
	struct oom_kill *copy = xmalloc(sizeof(*copy) + path_size);

	*copy = *kill;
	if (kill->cgroup)
		copy->cgroup = memcpy(copy + 1, kill->cgroup, path_size);
	return copy;
}

void summary_add_exit(struct summary *summary, pid_t pid, const char *comm, int wait_status,
		      const char *crash_report, const struct oom_kill *oom_kill)
{
	if (summary->exits.count >= SUMMARY_MAX_EXITS) {
		summary->exits_left_out++;
		return;
	}

	struct summary_exit ended = { pid, copy_text(&summary->exit_texts, comm), wait_status,
				      copy_text(&summary->exit_texts, crash_report),
				      oom_kill ? copy_oom_kill(oom_kill) : NULL };
	vector_push(&summary->exits, ended);
}

const char *summary_mode_name(const struct summary *summary)
{
	static const char *const names[] = { [QUANTITY_SAMPLES] = "cpu",
					     [QUANTITY_OFF_CPU_TIME] = "off-cpu",
					     [QUANTITY_WALL_TIME] = "wall",
					     [QUANTITY_HEAP] = "heap" };

	return names[summary->quantity];
}

void summary_done(struct summary *summary)
{
	free(summary->event);
	free(summary->unwind);
	vector_for_each(attempt, &summary->events_tried) {
		free(attempt->event);
		free(attempt->result);
	}
	vector_done(&summary->events_tried);
	vector_done(&summary->processes);
	arena_done(&summary->process_texts);
	vector_for_each(ended, &summary->exits)
		free(ended->oom_kill);
	vector_done(&summary->exits);
	arena_done(&summary->exit_texts);
	withheld_cpu_done(&summary->withheld);
	*summary = (struct summary){ 0 };
}

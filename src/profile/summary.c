#include "profile/summary.h"

#include <string.h>

void summary_process_done(struct summary_process *process)
{
	free(process->comm);
	free(process->exe);
	free(process->build_id);
	free(process->runtime);
	free(process->runtime_version);
	free(process->container);
	free(process->container_name);
	free(process->image);
	free(process->pod_namespace);
	free(process->pod);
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

	if (summary->processes.count > SUMMARY_MAX_PROCESSES) {
		summary_process_done(&list[--summary->processes.count]);
		summary->processes_left_out++;
	}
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

	struct summary_exit ended = { pid, comm ? xstrdup(comm) : NULL, wait_status,
				      crash_report ? xstrdup(crash_report) : NULL,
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
	vector_for_each(process, &summary->processes)
		summary_process_done(process);
	vector_done(&summary->processes);
	vector_for_each(ended, &summary->exits) {
		free(ended->comm);
		free(ended->crash_report);
		free(ended->oom_kill);
	}
	vector_done(&summary->exits);
	withheld_cpu_done(&summary->withheld);
	*summary = (struct summary){ 0 };
}

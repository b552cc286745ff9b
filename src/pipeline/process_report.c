#include "pipeline/process_report.h"

static void on_exited(void *context, const struct process *process, const struct event *exit)
{
	struct process_report *report = context;
	struct runtime_remains remains = runtimes_end_program(report->runtimes, exit);
	AUTO(free) char *report_path = remains.report_path;

	remains.is_notable |= exit->lifecycle.oom_kill != NULL;
	if (!attribution_wants(report->attribution, process->container_id[0]
							    ? process->container_id
							    : remains.container_id))
		return;
	if (process->was_sampled ||
	    ((report->filters_processes || remains.is_notable) && exit->lifecycle.selected))
		exit_report_add(&report->exits, exit, &remains, report->summary);
}

static void on_retired(void *context, struct process *process)
{
	struct process_report *report = context;
	struct runtime_description runtime = runtimes_retire(report->runtimes, process);
	AUTO(free) char *name = runtime.name;
	AUTO(free) char *version = runtime.version;

	if (!attribution_wants(report->attribution, process->container_id))
		return;

	struct summary_process entry = {
		.pid = process->pid,
		.comm = xstrdup(process->comm),
		.exe = process_executable_path(process),
		.build_id = process_build_id(process),
		.runtime = TAKE(name),
		.runtime_version = TAKE(version),
		.container = process_container_id(process),
		.samples = process->samples,
	};
	attribution_describe(report->attribution, &entry);
	summary_add_process(report->summary, entry);
}

struct process_listener process_report_listener(struct process_report *report)
{
	return (struct process_listener){ on_exited, on_retired, report };
}

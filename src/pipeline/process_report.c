#include "pipeline/process_report.h"

#include "runtime/runtime_kind.h"

static void on_exited(void *context, const struct process *process, const struct event *exit)
{
	struct process_report *report = context;
	struct hotspot_remains jvm = hotspot_watch_end(report->jvm_watch, exit);
	AUTO(free) char *report_path = jvm.report_path;

	if (!attribution_wants(report->attribution,
			       process->container_id[0] ? process->container_id : jvm.container_id))
		return;
	if (process->was_sampled ||
	    ((report->filters_processes || jvm.was_jvm) && exit->lifecycle.selected))
		exit_report_add(&report->exits, exit, &jvm, report->summary);
}

/* An interpreter is known by its symbols, and so also where no file's name gives it away. */
static void describe_python(struct process_report *report, const struct process *process,
			    struct summary_process *entry)
{
	AUTO(free) char *version = python_interpreters_version(report->pythons, process);

	if (!version || runtime_kind_of(process) > RUNTIME_PYTHON)
		return;
	free(entry->runtime);
	free(entry->runtime_version);
	entry->runtime = xstrdup(runtime_kind_name(RUNTIME_PYTHON));
	entry->runtime_version = TAKE(version);
}

static void on_retired(void *context, const struct process *process)
{
	struct process_report *report = context;

	AUTO(free) char *version = runtimes_version(report->runtimes, process);
	AUTO(free) char *runtime = runtimes_retire(report->runtimes, process);
	if (!attribution_wants(report->attribution, process->container_id))
		return;

	struct summary_process entry = {
		.pid = process->pid,
		.comm = xstrdup(process->comm),
		.exe = process_executable_path(process),
		.build_id = process_build_id(process),
		.runtime = TAKE(runtime),
		.runtime_version = TAKE(version),
		.container = process_container_id(process),
		.samples = process->samples,
	};
	describe_python(report, process, &entry);
	attribution_describe(report->attribution, &entry);
	summary_add_process(report->summary, entry);
}

struct process_listener process_report_listener(struct process_report *report)
{
	return (struct process_listener){ on_exited, on_retired, report };
}

#include "pipeline/exit_report.h"

#include <inttypes.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/signal_name.h"

/* A burst of ten lines, and then one a second. */
#define BURST_LINES 10
#define LINE_COST_NS NS_PER_S

static bool may_log(struct exit_report *report, uint64_t time_ns, bool is_grave)
{
	/* A crash matters more than a storm of failing greps, so it has a reserve. */
	uint64_t credit_ns = (is_grave ? 2 * BURST_LINES : BURST_LINES) * LINE_COST_NS;

	report->paid_until_ns = MAX(report->paid_until_ns, time_ns);
	if (report->paid_until_ns + LINE_COST_NS > time_ns + credit_ns)
		return false;
	report->paid_until_ns += LINE_COST_NS;
	return true;
}

static char *describe_report(const struct runtime_remains *remains)
{
	if (!remains->report_path)
		return xstrdup("");
	if (!remains->container_id[0])
		return xasprintf("; its crash report is %s", remains->report_path);
	return xasprintf("; its crash report is %s in container %.12s", remains->report_path,
			 remains->container_id);
}

static double mebibytes(uint64_t bytes)
{
	return (double)bytes / MIB;
}

static char *describe_oom_kill(const struct oom_kill *kill)
{
	if (!kill)
		return xstrdup("");

	AUTO(free) char *size = xasprintf(", at %.0f MiB", mebibytes(kill->resident_bytes));
	AUTO(free)
	char *killer = xasprintf(" from the OOM killer%s", kill->resident_bytes ? size : "");

	if (!kill->cgroup)
		return TAKE(killer);
	if (!kill->limit_bytes)
		return xasprintf("%s; cgroup %s has no memory limit", killer, kill->cgroup);
	return xasprintf("%s; cgroup %s had used %.0f MiB of its %.0f", killer, kill->cgroup,
			 mebibytes(kill->used_bytes), mebibytes(kill->limit_bytes));
}

static void log_exit(const struct event *exit, const struct runtime_remains *remains)
{
	AUTO(free) char *report = describe_report(remains);
	AUTO(free) char *oom_kill = describe_oom_kill(exit->lifecycle.oom_kill);
	const char *comm = exit->lifecycle.comm;
	int status = exit->lifecycle.wait_status;

	if (WIFSIGNALED(status))
		log_info("process %d (%s) was killed by %s%s%s%s", exit->pid, comm,
			 signal_name(WTERMSIG(status)).text,
			 WCOREDUMP(status) ? " (core dumped)" : "", oom_kill, report);
	else
		log_info("process %d (%s) exited with code %d%s", exit->pid, comm,
			 WEXITSTATUS(status), report);
}

void exit_report_add(struct exit_report *report, const struct event *exit,
		     const struct runtime_remains *remains, struct summary *summary)
{
	int status = exit->lifecycle.wait_status;

	if (status == 0)
		return;
	summary_add_exit(summary, exit->pid, exit->lifecycle.comm, status, remains->report_path,
			 exit->lifecycle.oom_kill);
	if (report->is_silent && !remains->is_notable)
		return;
	if (may_log(report, exit->time_ns, WIFSIGNALED(status) || remains->is_notable))
		log_exit(exit, remains);
	else
		report->unlogged++;
}

void exit_report_flush(struct exit_report *report)
{
	if (report->unlogged)
		log_info("%" PRIu64 " more processes ended badly; --summary lists them",
			 report->unlogged);
	report->unlogged = 0;
}

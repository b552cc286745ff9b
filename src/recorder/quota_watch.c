#include "recorder/quota_watch.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/threads/thread.h"
#include "proc/cpu_cgroups.h"
#include "proc/host_load.h"
#include "recorder/quota_ledger.h"

#define RECENT_SLOTS 2048
#define UNJUDGED_SLOTS 256
/* In v1, samples do not show that a process has moved in the hierarchy of the cpu controller. */
#define LOOK_AGAIN_NS (5 * NS_PER_S)
#define MAX_NEWCOMERS 256
#define LINGERING_NS (300 * NS_PER_S) /* for the last figure of a cgroup to be scraped */

enum phase {
	PHASE_RUNNING,
	PHASE_STOPPED,
	PHASE_FINISHED
};

struct recent {
	pid_t pid;
	uint32_t exec_count;
	uint64_t cgroup_id, until_ns;
};

struct newcomer {
	pid_t pid, tid;
	bool is_wanted; /* else the filter is yet to judge it */
};

struct newcomers {
	struct newcomer items[MAX_NEWCOMERS];
	size_t count;
};

struct unjudged {
	pid_t pid;
	char *path; /* of its cgroup */
};

struct quota_watch {
	struct attribution *attribution;
	struct recent recent[RECENT_SLOTS]; /* by pid; the unwinding thread's */
	struct unjudged unjudged[UNJUDGED_SLOTS]; /* by pid; our own thread's */
	bool has_filter;
	pthread_t thread;
	bool has_thread;

	pthread_mutex_t lock; /* for the rest; never held across I/O */
	pthread_cond_t changed;
	enum phase phase;
	struct newcomers newcomers;
	struct withheld_cpu report; /* without the steal */
	struct host_load load_at_start, load_of_run;
};

struct quota_watch *quota_watch_new(bool has_filter)
{
	struct quota_watch *watch = xzalloc(sizeof(*watch));

	watch->has_filter = has_filter;
	pthread_mutex_init(&watch->lock, NULL);
	pthread_cond_init(&watch->changed, NULL);
	return watch;
}

void quota_watch_free(struct quota_watch *watch)
{
	quota_watch_finish(watch);
	withheld_cpu_done(&watch->report);
	for (size_t i = 0; i < UNJUDGED_SLOTS; i++)
		free(watch->unjudged[i].path);
	pthread_cond_destroy(&watch->changed);
	pthread_mutex_destroy(&watch->lock);
	free(watch);
}

static enum phase await_work(struct quota_watch *watch, enum phase known, uint64_t due_ns,
			     struct newcomers *out)
{
	const struct timespec deadline = clock_deadline(MIN(due_ns, clock_now_ns() + LINGERING_NS));
	int rc = 0;

	LOCK_SCOPE(&watch->lock);
	while (rc == 0 && watch->phase == known && !watch->newcomers.count)
		rc = pthread_cond_clockwait(&watch->changed, &watch->lock, CLOCK_MONOTONIC,
					    &deadline);
	*out = watch->newcomers;
	watch->newcomers.count = 0;
	return watch->phase;
}

static void look_at(struct quota_watch *watch, struct quota_ledger *ledger,
		    const struct cpu_cgroups *cgroups, struct newcomer newcomer)
{
	struct unjudged *slot = &watch->unjudged[(uint32_t)newcomer.pid % UNJUDGED_SLOTS];
	/* Either the thread or the leader may have left. */
	AUTO(free)
	char *path = cpu_cgroups_path_of(cgroups, newcomer.tid)
			     ?: cpu_cgroups_path_of(cgroups, newcomer.pid);

	if (!newcomer.is_wanted) {
		free(slot->path);
		*slot = (struct unjudged){ newcomer.pid, TAKE(path) };
		return;
	}
	if (path)
		quota_ledger_add(ledger, path, clock_now_ns());
	if (slot->path && slot->pid == newcomer.pid) {
		quota_ledger_add(ledger, slot->path, clock_now_ns());
		free(TAKE(slot->path));
	}
}

static void publish(struct quota_watch *watch, struct withheld_cpu report)
{
	LOCK_SCOPE(&watch->lock);
	withheld_cpu_done(&watch->report);
	watch->report = report;
}

static void describe_container(void *attribution, struct summary_process *process)
{
	attribution_describe(attribution, process);
}

static void *run(void *context)
{
	struct quota_watch *watch = context;
	struct cpu_cgroups cgroups;
	uint64_t due_ns = 0;

	if (!cpu_cgroups_init(&cgroups))
		return NULL;

	struct quota_ledger *ledger = quota_ledger_new(
		cgroups.mount, (struct container_namer){ describe_container, watch->attribution });
	for (enum phase phase = PHASE_RUNNING; phase != PHASE_FINISHED;) {
		bool was_running = phase == PHASE_RUNNING;
		struct newcomers newcomers;

		phase = await_work(watch, phase, due_ns, &newcomers);
		for (size_t i = 0; i < newcomers.count; i++)
			look_at(watch, ledger, &cgroups, newcomers.items[i]);

		uint64_t now_ns = clock_now_ns();
		bool runs = phase == PHASE_RUNNING, was_due = now_ns >= due_ns;

		if (was_running && !runs)
			quota_ledger_read_all(ledger, now_ns);
		due_ns = runs ? quota_ledger_read_due(ledger, now_ns) : UINT64_MAX;
		if (was_due || !runs)
			publish(watch,
				quota_ledger_report(ledger,
						    runs ? now_ns - MIN(now_ns, LINGERING_NS) : 0));
	}
	quota_ledger_free(ledger);
	cpu_cgroups_done(&cgroups);
	return NULL;
}

int quota_watch_start(struct quota_watch *watch, struct attribution *attribution)
{
	struct host_load load = { 0 };

	host_load_measure(&load);
	watch->attribution = attribution;

	int rc = thread_start(&watch->thread, "hostprof-quota", run, watch);
	watch->has_thread = rc == 0;

	LOCK_SCOPE(&watch->lock);
	watch->load_at_start = load;
	return rc;
}

/* False if too many wait to be looked at. */
static bool announce(struct quota_watch *watch, struct newcomer newcomer)
{
	LOCK_SCOPE(&watch->lock);
	if (watch->newcomers.count == MAX_NEWCOMERS)
		return false;
	watch->newcomers.items[watch->newcomers.count++] = newcomer;
	pthread_cond_signal(&watch->changed);
	return true;
}

void quota_watch_see_early(struct quota_watch *watch, const struct event *event)
{
	/* Only that of a program's first sample has a root. */
	if (event->type == EVENT_CODE_IN_USE && event->lifecycle.root.inode)
		announce(watch,
			 (struct newcomer){ event->pid, event->lifecycle.tid, !watch->has_filter });
}

void quota_watch_see(struct quota_watch *watch, const struct traced_sample *sample)
{
	const struct sample_origin *origin = &sample->origin;
	struct recent *recent = &watch->recent[(uint32_t)origin->pid % RECENT_SLOTS];

	if (recent->pid == origin->pid && recent->exec_count == origin->mark.exec_count &&
	    recent->cgroup_id == origin->mark.cgroup_id && sample->time_ns < recent->until_ns)
		return;
	/* A container without a name is admitted before the filter can judge it. */
	if (attribution_wants(watch->attribution, origin->container_id) &&
	    announce(watch, (struct newcomer){ origin->pid, origin->tid, true }))
		*recent =
			(struct recent){ origin->pid, origin->mark.exec_count,
					 origin->mark.cgroup_id, sample->time_ns + LOOK_AGAIN_NS };
}

static void enter(struct quota_watch *watch, enum phase phase, struct host_load load_of_run)
{
	LOCK_SCOPE(&watch->lock);
	watch->phase = phase;
	watch->load_of_run = load_of_run;
	pthread_cond_signal(&watch->changed);
}

static struct host_load load_since(struct host_load start)
{
	return start.all ? host_load_measure(&start) : start;
}

void quota_watch_stop(struct quota_watch *watch)
{
	enter(watch, PHASE_STOPPED, load_since(watch->load_at_start));
}

void quota_watch_finish(struct quota_watch *watch)
{
	enter(watch, PHASE_FINISHED, watch->load_of_run);
	if (watch->has_thread)
		pthread_join(watch->thread, NULL);
	watch->has_thread = false;
}

struct withheld_cpu quota_watch_report(struct quota_watch *watch)
{
	uint64_t tick_ns = NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK);

	pthread_mutex_lock(&watch->lock);
	struct withheld_cpu report = withheld_cpu_copy(&watch->report);
	struct host_load start = watch->load_at_start, load = watch->load_of_run;
	bool runs = watch->phase == PHASE_RUNNING;
	pthread_mutex_unlock(&watch->lock);

	if (runs)
		load = load_since(start);
	report.steal_ns = load.steal * tick_ns;
	report.host_cpu_ns = load.all * tick_ns;
	return report;
}

#include "runtime/hotspot/watch.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/table.h"
#include "base/threads/thread.h"
#include "runtime/hotspot/census.h"
#include "runtime/runtime_kind.h"

#define SWEEP_INTERVAL_NS NS_PER_S

struct watched {
	struct hotspot_crash_site *site; /* NULL if there were no descriptors to spare */
	bool is_certain; /* to be a JVM, even if it is gone before it can be looked at */
	uint64_t alive_ns;
	uint64_t gone_ns; /* when it was first missed, or 0 */
};

struct hotspot_watch {
	pthread_mutex_t lock; /* never held across I/O */
	struct table by_pid;
	uint64_t next_sweep_ns;
};

struct hotspot_watch *hotspot_watch_new(void)
{
	struct hotspot_watch *watch = xzalloc(sizeof(*watch));

	pthread_mutex_init(&watch->lock, NULL);
	watch->by_pid = TABLE_OF(pid_t, struct watched);
	return watch;
}

void hotspot_watch_free(struct hotspot_watch *watch)
{
	table_for_each(struct watched, watched, &watch->by_pid)
		hotspot_crash_site_free(watched->site);
	table_done(&watch->by_pid);
	pthread_mutex_destroy(&watch->lock);
	free(watch);
}

/* At three descriptors each, they get less than an eighth of all. */
static size_t max_sites(void)
{
	struct rlimit descriptors = { 0 };

	getrlimit(RLIMIT_NOFILE, &descriptors);
	return descriptors.rlim_cur / 32;
}

static void add(struct hotspot_watch *watch, pid_t pid, uint64_t alive_ns, bool is_certain)
{
	LOCK_SCOPE(&watch->lock);
	if (watch->by_pid.count >= HOTSPOT_CENSUS_MAX)
		return;

	bool is_new;
	struct watched *watched = table_insert(&watch->by_pid, &pid, &is_new);
	if (!is_new && !is_certain)
		return;
	hotspot_crash_site_free(watched->site);
	*watched = (struct watched){ .is_certain = is_certain, .alive_ns = alive_ns };
	if (watch->by_pid.count <= max_sites())
		watched->site = hotspot_crash_site_new(pid);
}

void hotspot_watch_see(struct hotspot_watch *watch, const struct event *event)
{
	/* The first test is the cheaper by far, and there are many mappings. */
	if (event->type == EVENT_MAPPING && strstr(event->mapping.path, "jvm") &&
	    runtime_kind_of_path(event->mapping.path) == RUNTIME_JVM)
		add(watch, event->pid, event->time_ns, true);
}

void hotspot_watch_consider(struct hotspot_watch *watch, pid_t pid)
{
	if (hotspot_census_may_be_jvm(pid))
		add(watch, pid, clock_now_ns(), false);
}

void hotspot_watch_consider_all(struct hotspot_watch *watch)
{
	uint64_t now_ns = clock_now_ns();
	struct hotspot_census census = hotspot_census_take();

	vector_for_each(pid, &census)
		add(watch, *pid, now_ns, true);
	vector_done(&census);
}

static struct watched take(struct hotspot_watch *watch, const struct event *event)
{
	LOCK_SCOPE(&watch->lock);
	const struct watched *found = table_find(&watch->by_pid, &event->pid);

	/* Events are seen before they are taken: this may be the pid's next program. */
	if (!found || found->alive_ns > event->time_ns)
		return (struct watched){ 0 };

	struct watched watched = *found;
	table_remove(&watch->by_pid, &event->pid);
	return watched;
}

struct hotspot_remains hotspot_watch_end(struct hotspot_watch *watch, const struct event *event)
{
	struct watched watched = take(watch, event);
	struct hotspot_remains remains = { 0 };

	if (event->type == EVENT_EXIT && event->lifecycle.wait_status &&
	    event->lifecycle.start_time_ns <= watched.alive_ns) {
		if (watched.site)
			remains = hotspot_crash_site_examine(watched.site);
		remains.was_jvm |= watched.is_certain;
	}
	hotspot_crash_site_free(watched.site);
	return remains;
}

static bool is_obsolete(struct watched *watched, pid_t pid, uint64_t horizon_ns)
{
	if (!watched->is_certain &&
	    !(watched->site && hotspot_crash_site_may_be_jvm(watched->site)))
		return true;
	if (!watched->gone_ns && kill(pid, 0) < 0 && errno == ESRCH)
		watched->gone_ns = clock_now_ns();
	return watched->gone_ns && watched->gone_ns < horizon_ns;
}

void hotspot_watch_end_batch(struct hotspot_watch *watch, uint64_t horizon_ns)
{
	VECTOR(pid_t) obsolete = { 0 };

	LOCK_SCOPE(&watch->lock);
	if (horizon_ns < watch->next_sweep_ns)
		return;
	watch->next_sweep_ns = horizon_ns + SWEEP_INTERVAL_NS;

	table_for_each(struct watched, watched, &watch->by_pid) {
		pid_t pid = *(const pid_t *)table_key_of(&watch->by_pid, watched);

		if (!is_obsolete(watched, pid, horizon_ns))
			continue;
		hotspot_crash_site_free(watched->site);
		vector_push(&obsolete, pid);
	}
	vector_for_each(pid, &obsolete)
		table_remove(&watch->by_pid, pid);
	vector_done(&obsolete);
}

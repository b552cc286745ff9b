#include "runtime/hotspot/watch.h"

#include <errno.h>
#include <signal.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/table.h"
#include "base/threads/thread.h"
#include "runtime/hotspot/census.h"
#include "runtime/hotspot/crash.h"

#define SWEEP_INTERVAL_NS NS_PER_S

struct watched {
	struct hotspot_crash_site *site; /* NULL if there were no descriptors to spare */
	pid_t pid;
	uint64_t address; /* of libjvm.so, which tells one program of a pid from the next */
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

void hotspot_watch_add(struct hotspot_watch *watch, const struct runtime_target *target)
{
	LOCK_SCOPE(&watch->lock);
	if (watch->by_pid.count >= HOTSPOT_CENSUS_MAX)
		return;

	struct watched *watched = table_insert(&watch->by_pid, &target->pid, NULL);
	if (watched->address == target->address)
		return;
	hotspot_crash_site_free(watched->site);
	*watched = (struct watched){ .pid = target->pid,
				     .address = target->address,
				     .alive_ns = target->time_ns };
	if (watch->by_pid.count <= max_sites())
		watched->site = hotspot_crash_site_new(target->pid);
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

void hotspot_watch_end(struct hotspot_watch *watch, const struct event *event,
		       struct runtime_remains *remains)
{
	struct watched watched = take(watch, event);

	if (watched.pid && event->type == EVENT_EXIT && event->lifecycle.wait_status &&
	    event->lifecycle.start_time_ns <= watched.alive_ns) {
		remains->is_notable = true;
		if (watched.site)
			hotspot_crash_site_examine(watched.site, remains);
	}
	hotspot_crash_site_free(watched.site);
}

static bool keep_if_alive(void *horizon_ns, void *value)
{
	struct watched *watched = value;

	if (!watched->gone_ns && kill(watched->pid, 0) < 0 && errno == ESRCH)
		watched->gone_ns = clock_now_ns();
	if (!watched->gone_ns || watched->gone_ns >= *(const uint64_t *)horizon_ns)
		return true;
	hotspot_crash_site_free(watched->site);
	return false;
}

void hotspot_watch_tidy(struct hotspot_watch *watch, uint64_t horizon_ns)
{
	if (horizon_ns < watch->next_sweep_ns)
		return;
	watch->next_sweep_ns = horizon_ns + SWEEP_INTERVAL_NS;
	table_sweep(&watch->by_pid, &watch->lock, keep_if_alive, &horizon_ns);
}

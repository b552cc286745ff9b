#include "uprobe/placer.h"

#include <errno.h>
#include <linux/kcmp.h>
#include <poll.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/threads/thread.h"
#include "uprobe/site_cache.h"

/* No event tells of a process that joins or leaves a cgroup, or whose container gets its name. */
#define SURVEY_NS NS_PER_S
#define MAX_NEWS 4096
#define MAX_WARNINGS 3

struct placed {
	pid_t pid;
	struct file_identity file;
	struct breakpoints breakpoints;
	bool is_watched; /* until its lapse has been acted on */
};

struct uprobe_placer {
	struct uprobe_placer_options options;
	pthread_t thread;
	bool has_thread;
	atomic_bool is_stopping;
	int news_fd;

	pthread_mutex_t lock;
	struct pid_list news; /* the processes that are new, or have a new program or file */

	/* The rest is the thread's, while that runs. */
	VECTOR(struct placed) placed;
	struct site_cache sites;
	size_t descriptors, first_count;
	uint64_t placings, late_count;
	pid_t last_late_pid;
	struct pid_list warned;
};

/* A touch changes a file's identity, but not where its breakpoints are. */
static bool is_placed(const struct uprobe_placer *placer, pid_t pid,
		      const struct file_identity *file)
{
	vector_for_each(other, &placer->placed) {
		if (other->pid == pid && other->file.device == file->device &&
		    other->file.inode == file->inode &&
		    !breakpoints_have_lapsed(&other->breakpoints))
			return true;
	}
	return false;
}

static int place_in_file(struct uprobe_placer *placer, pid_t pid, const struct found_file *file,
			 struct error *err)
{
	const struct uprobe_placer_options *options = &placer->options;
	struct placed placed = { pid, *foreign_file_identity(file->contents), .is_watched = true };
	const struct site_list *sites;

	if (is_placed(placer, pid, &placed.file))
		return 0;

	int rc = site_cache_find(&placer->sites, &options->subject, file->contents, &sites, err);
	if (rc < 0 || !sites->count)
		return rc;
	if (placer->descriptors + (options->programs.are_for_links ? 1 : sites->count) >
	    options->subject.max_descriptors)
		return error_set(err, -ENOSPC,
				 "%zu breakpoints are the limit; choose fewer processes",
				 options->subject.max_descriptors);
	rc = breakpoints_place(&placed.breakpoints, pid, file->fd, sites, options->programs);
	if (rc == -EOWNERDEAD)
		return error_set(err, rc,
				 "it can get no new breakpoints, since its main thread has ended");
	if (rc < 0)
		return error_sys(err, rc, "place a breakpoint");
	vector_push(&placer->placed, placed);
	placer->descriptors += placed.breakpoints.fds.count;
	placer->placings++;
	return 0;
}

static int place_in_files(struct uprobe_placer *placer, pid_t pid, struct error *err)
{
	const struct uprobe_subject *subject = &placer->options.subject;
	struct found_files found = { 0 };
	int rc = subject->find_files(subject->context, pid, &found, err);
	bool has_subject = false;

	vector_for_each(file, &found) {
		int its_rc = place_in_file(placer, pid, file, err);

		has_subject |= its_rc != -ENODATA;
		rc = its_rc < 0 && its_rc != -ENODATA ? its_rc : rc;
	}
	found_files_done(&found);
	if (rc == 0 && !has_subject)
		rc = error_usage(err, -ENODATA, "%s", subject->lack);
	if (rc < 0 && procfs_live_thread(pid) < 0)
		rc = error_set(err, -ESRCH, "the process has ended");
	return rc < 0 ? error_wrap(err, rc, "%s of process %d", subject->name, pid) : 0;
}

static void move_out(struct uprobe_placer *placer, size_t index, struct breakpoints_list *out)
{
	placer->descriptors -= placer->placed.items[index].breakpoints.fds.count;
	vector_push(out, placer->placed.items[index].breakpoints);
	placer->placed.items[index] = placer->placed.items[--placer->placed.count];
}

static bool holds(const struct pid_list *pids, pid_t wanted)
{
	vector_for_each(pid, pids) {
		if (*pid == wanted)
			return true;
	}
	return false;
}

static bool has_room_for(const struct uprobe_placer *placer, pid_t pid)
{
	struct pid_list others = { 0 };

	vector_for_each(placed, &placer->placed) {
		if (placed->is_watched && placed->pid != pid && !holds(&others, placed->pid))
			vector_push(&others, placed->pid);
	}

	bool has_room = others.count < placer->options.subject.max_processes;
	vector_done(&others);
	return has_room;
}

/* As after vfork(). The other's probe covers it, and a second would count each call twice. */
static bool shares_probed_memory(const struct uprobe_placer *placer, pid_t pid)
{
	vector_for_each(other, &placer->placed) {
		if (other->pid != pid && syscall(SYS_kcmp, pid, other->pid, KCMP_VM, 0, 0) == 0)
			return true;
	}
	return false;
}

static int place_in_process(struct uprobe_placer *placer, pid_t pid, struct error *err)
{
	const struct uprobe_subject *subject = &placer->options.subject;
	struct breakpoints_list lapsed = { 0 };
	uint64_t placings = placer->placings;

	if (procfs_live_thread(pid) < 0)
		return error_set(err, -ESRCH, "process %d has ended, or is the kernel's", pid);
	if (!has_room_for(placer, pid))
		return error_set(
			err, -ENOSPC,
			"process %d is left out: %zu are the limit, since each slows the calls of all; choose fewer processes",
			pid, subject->max_processes);
	if (shares_probed_memory(placer, pid))
		return 0;

	int rc = place_in_files(placer, pid, err);
	if (placer->placings == placings)
		return rc;
	if (subject->after_placing)
		subject->after_placing(subject->context, pid);
	/* Last, since removing is slow. With no successor, one shows that it was probed in time. */
	for (size_t i = placer->placed.count; i-- > 0;) {
		if (placer->placed.items[i].pid == pid && !placer->placed.items[i].is_watched)
			move_out(placer, i, &lapsed);
	}
	breakpoints_remove_all(&lapsed);
	return rc;
}

static bool is_probed(const struct uprobe_placer *placer, pid_t pid, bool counts_lapsed)
{
	vector_for_each(placed, &placer->placed) {
		if (placed->pid == pid &&
		    (counts_lapsed || !breakpoints_have_lapsed(&placed->breakpoints)))
			return true;
	}
	return false;
}

static void count_late(struct uprobe_placer *placer, pid_t pid)
{
	placer->late_count += pid != placer->last_late_pid;
	placer->last_late_pid = pid;
}

static void warn(struct uprobe_placer *placer, pid_t pid, int rc, const struct error *err)
{
	if (rc == 0 || rc == -ESRCH ||
	    (rc == -ENODATA && !placer->options.subject.is_expected_everywhere) ||
	    placer->warned.count >= MAX_WARNINGS || holds(&placer->warned, pid))
		return;
	vector_push(&placer->warned, pid);
	log_warning("%s", err->text);
}

static void place_late(struct uprobe_placer *placer, pid_t pid, bool is_news)
{
	uint64_t placings = placer->placings;
	struct error err;
	int rc = place_in_process(placer, pid, &err);
	bool has_failed = rc < 0 && rc != -ENODATA;

	if (placer->placings != placings ||
	    (is_news && has_failed && !is_probed(placer, pid, true)))
		count_late(placer, pid);
	/* Just after an exec, the libraries are yet to come. */
	if (has_failed || !is_news)
		warn(placer, pid, rc, &err);
}

static void keep_chosen(const struct uprobe_placer *placer, struct pid_list *pids)
{
	size_t kept = 0;

	vector_for_each(pid, pids) {
		if (*pid != getpid())
			pids->items[kept++] = *pid;
	}
	pids->count = kept;
	if (kept)
		placer->options.keep_chosen(placer->options.context, pids);
}

static struct pid_list list_chosen(const struct uprobe_placer *placer)
{
	struct pid_list pids = { 0 };

	procfs_list_pids(&pids);
	keep_chosen(placer, &pids);
	return pids;
}

static struct pid_list take_news(struct uprobe_placer *placer)
{
	LOCK_SCOPE(&placer->lock);
	struct pid_list news = placer->news;

	placer->news = (struct pid_list){ 0 };
	return news;
}

static void follow_news(struct uprobe_placer *placer)
{
	struct pid_list news = take_news(placer);

	keep_chosen(placer, &news);
	vector_for_each(pid, &news) {
		if (!placer->is_stopping)
			place_late(placer, *pid, true);
		else if (!is_probed(placer, *pid, true))
			count_late(placer, *pid);
	}
	vector_done(&news);
}

/* A process may outlive the thread that its breakpoint hangs on, and its calls then go unseen. */
static void follow_lapses(struct uprobe_placer *placer)
{
	struct pid_list pids = { 0 };

	vector_for_each(placed, &placer->placed) {
		if (!placed->is_watched || !breakpoints_have_lapsed(&placed->breakpoints))
			continue;
		placed->is_watched = false;
		if (!holds(&pids, placed->pid) && procfs_live_thread(placed->pid) > 0)
			vector_push(&pids, placed->pid);
	}
	keep_chosen(placer, &pids);
	vector_for_each(pid, &pids) {
		if (!placer->is_stopping)
			place_late(placer, *pid, false);
	}
	vector_done(&pids);
}

static void wait_for_work(const struct uprobe_placer *placer, uint64_t until_ns)
{
	struct timespec timeout = clock_timespec(until_ns - MIN(until_ns, clock_now_ns()));
	AUTO(free) struct pollfd *fds = xcalloc(1 + placer->placed.count, sizeof(*fds));
	nfds_t count = 1;

	fds[0] = (struct pollfd){ placer->news_fd, POLLIN, 0 };
	vector_for_each(placed, &placer->placed) {
		if (placed->is_watched)
			fds[count++].fd = placed->breakpoints.watch_fd;
	}
	ppoll(fds, count, &timeout, NULL);
	eventfd_read(placer->news_fd, &(eventfd_t){ 0 });
}

static void survey(struct uprobe_placer *placer)
{
	struct pid_list chosen = list_chosen(placer), unwanted = { 0 };

	vector_for_each(placed, &placer->placed) {
		if (!holds(&chosen, placed->pid))
			vector_push(&unwanted, placed->pid);
	}
	vector_for_each(pid, &chosen) {
		if (!placer->is_stopping && !is_probed(placer, *pid, false))
			place_late(placer, *pid, false);
	}
	/* Removing is slow, and a new process cannot wait for all of it. */
	while (unwanted.count && !placer->is_stopping) {
		struct breakpoints_list some = { 0 };

		follow_news(placer);
		for (size_t n = 0; unwanted.count && n < BREAKPOINTS_REMOVED_AT_ONCE; n++) {
			pid_t pid = unwanted.items[--unwanted.count];

			for (size_t i = placer->placed.count; i-- > 0;) {
				if (placer->placed.items[i].pid == pid)
					move_out(placer, i, &some);
			}
		}
		breakpoints_remove_all(&some);
	}
	vector_done(&unwanted);
	vector_done(&chosen);
}

static void *run(void *context)
{
	struct uprobe_placer *placer = context;
	uint64_t survey_ns = clock_now_ns() + SURVEY_NS;

	while (!placer->is_stopping) {
		wait_for_work(placer, survey_ns);
		follow_lapses(placer);
		follow_news(placer);
		if (clock_now_ns() >= survey_ns) {
			survey(placer);
			survey_ns = clock_now_ns() + SURVEY_NS;
		}
	}
	return NULL;
}

static int place_at_start(struct uprobe_placer *placer, struct error *err)
{
	struct pid_list chosen = list_chosen(placer);
	bool has_served_any = false;
	pid_t failed_pid = 0;
	int rc = 0;

	vector_for_each(pid, &chosen) {
		struct error fault;
		int its_rc = place_in_process(placer, *pid, &fault);

		placer->first_count += is_probed(placer, *pid, true);
		has_served_any |= its_rc == 0;
		/* That one of them lacks the file says least. */
		if (its_rc < 0 && its_rc != -ESRCH && (!rc || rc == -ENODATA)) {
			rc = its_rc;
			*err = fault;
			failed_pid = *pid;
		}
	}
	vector_done(&chosen);
	if (!has_served_any && !placer->first_count)
		return rc;
	warn(placer, failed_pid, rc, err);
	return 0;
}

int uprobe_placer_new(const struct uprobe_placer_options *options, struct uprobe_placer **out,
		      struct error *err)
{
	AUTO(uprobe_placer_free) struct uprobe_placer *placer = xzalloc(sizeof(*placer));

	placer->options = *options;
	placer->sites = site_cache_make();
	pthread_mutex_init(&placer->lock, NULL);
	placer->news_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (placer->news_fd < 0)
		return error_sys(err, -errno, "prepare to place uprobes");

	int rc = place_at_start(placer, err);
	if (rc < 0)
		return rc;
	rc = thread_start_urgent(&placer->thread, "hostprof-uprobe", PRESSURE_NONE, run, placer);
	if (rc < 0)
		return error_sys(err, rc, "start a thread");
	placer->has_thread = true;
	*out = TAKE(placer);
	return 0;
}

size_t uprobe_placer_first_count(const struct uprobe_placer *placer)
{
	return placer->first_count;
}

void uprobe_placer_free(struct uprobe_placer *placer)
{
	struct breakpoints_list all = { 0 };

	uprobe_placer_stop(placer);
	while (placer->placed.count)
		move_out(placer, 0, &all);
	breakpoints_remove_all(&all);
	vector_done(&placer->placed);
	vector_done(&placer->news);
	vector_done(&placer->warned);
	site_cache_done(&placer->sites);
	auto_close(&placer->news_fd);
	pthread_mutex_destroy(&placer->lock);
	free(placer);
}

static bool is_news(const struct uprobe_placer *placer, const struct event *event, bool selected)
{
	const struct uprobe_subject *subject = &placer->options.subject;

	if (event->type == EVENT_FORK || event->type == EVENT_EXEC_END)
		return event->lifecycle.selected;
	return event->type == EVENT_MAPPING && selected &&
	       subject->wants_file(subject->context, event->mapping.path);
}

void uprobe_placer_see(struct uprobe_placer *placer, const struct event *event, bool selected)
{
	if (!is_news(placer, event, selected))
		return;

	LOCK_SCOPE(&placer->lock);
	/* Past the limit, the next survey finds it. */
	if (placer->news.count < MAX_NEWS && !holds(&placer->news, event->pid))
		vector_push(&placer->news, event->pid);
	eventfd_write(placer->news_fd, 1);
}

uint64_t uprobe_placer_stop(struct uprobe_placer *placer)
{
	placer->is_stopping = true;
	if (placer->has_thread) {
		eventfd_write(placer->news_fd, 1);
		pthread_join(placer->thread, NULL);
		placer->has_thread = false;
		follow_news(placer);
	}
	return placer->late_count;
}

bool uprobe_placer_has_living(const struct uprobe_placer *placer)
{
	struct pid_list chosen = list_chosen(placer);
	bool has_living = false;

	for (size_t i = 0; i < chosen.count && !has_living; i++)
		has_living = procfs_live_thread(chosen.items[i]) > 0;
	vector_done(&chosen);
	return has_living;
}

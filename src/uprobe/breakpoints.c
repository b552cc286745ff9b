#include "uprobe/breakpoints.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/threads/job.h"
#include "base/threads/thread.h"
#include "capture/probes/hook.h"
#include "proc/procfs.h"

/* It may outlast whoever waits for it, so it has descriptors of its own. */
struct placing {
	struct job job;
	pid_t pid;
	int file_fd;
	struct site_list sites;
	VECTOR(int) program_fds; /* by kind */
	bool as_link;
	struct breakpoints placed;
	int rc;
};

static int watch_thread(struct breakpoints *breakpoints, pid_t tid)
{
	struct perf_event_attr attr = { .size = sizeof(attr),
					.type = PERF_TYPE_SOFTWARE,
					.config = PERF_COUNT_SW_DUMMY,
					.disabled = true };

	breakpoints->watch_fd =
		(int)syscall(SYS_perf_event_open, &attr, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
	if (breakpoints->watch_fd < 0)
		return -errno;

	void *page =
		mmap(NULL, (size_t)getpagesize(), PROT_READ, MAP_SHARED, breakpoints->watch_fd, 0);
	if (page == MAP_FAILED)
		return errno == ENODEV ? -ESRCH : -errno;
	breakpoints->watch_page = page;
	return 0;
}

static int keep_fd(struct placing *placing, int fd)
{
	if (fd >= 0)
		vector_push(&placing->placed.fds, fd);
	return MIN(fd, 0);
}

static int place_as_link(struct placing *placing)
{
	size_t count = placing->sites.count;
	AUTO(free) uint64_t *offsets = xcalloc(count, sizeof(*offsets));
	AUTO(free) uint64_t *cookies = xcalloc(count, sizeof(*cookies));

	for (size_t i = 0; i < count; i++) {
		offsets[i] = placing->sites.items[i].file_offset;
		cookies[i] = placing->sites.items[i].kind;
	}
	return keep_fd(placing, hook_open_uprobe_link(placing->file_fd, offsets, cookies, count,
						      placing->pid, placing->program_fds.items[0]));
}

static int place(struct placing *placing)
{
	pid_t tid = procfs_lasting_thread(placing->pid);

	if (tid <= 0)
		return -ESRCH;
	if (placing->as_link && tid != placing->pid)
		return -EOWNERDEAD;

	int rc = watch_thread(&placing->placed, tid);
	if (placing->as_link)
		return rc ?: place_as_link(placing);
	for (size_t i = 0; rc == 0 && i < placing->sites.count; i++) {
		const struct site *site = &placing->sites.items[i];

		rc = keep_fd(placing, hook_open_uprobe(placing->file_fd, site->file_offset, tid,
						       placing->program_fds.items[site->kind]));
	}
	return rc;
}

static void run(struct job *job)
{
	struct placing *placing = CONTAINER_OF(job, struct placing, job);

	placing->rc = place(placing);
}

static void remove_one(struct breakpoints *breakpoints)
{
	while (breakpoints->fds.count)
		close(breakpoints->fds.items[--breakpoints->fds.count]);
	vector_done(&breakpoints->fds);
	if (breakpoints->watch_page)
		munmap(breakpoints->watch_page, (size_t)getpagesize());
	auto_close(&breakpoints->watch_fd);
}

static void destroy(struct job *job)
{
	struct placing *placing = CONTAINER_OF(job, struct placing, job);

	remove_one(&placing->placed);
	auto_close(&placing->file_fd);
	vector_for_each(fd, &placing->program_fds)
		auto_close(fd);
	vector_done(&placing->program_fds);
	vector_done(&placing->sites);
	free(placing);
}

int breakpoints_place(struct breakpoints *out, pid_t pid, int file_fd,
		      const struct site_list *sites, struct probe_programs programs)
{
	struct placing *placing = xmalloc(sizeof(*placing));
	AUTO(job_release) struct job *job = &placing->job;

	*placing = (struct placing){ .pid = pid,
				     .file_fd = fcntl(file_fd, F_DUPFD_CLOEXEC, 0),
				     .as_link = programs.are_for_links,
				     .placed.watch_fd = -1 };
	vector_for_each(site, sites) {
		vector_push(&placing->sites, *site);
		for (size_t kind = placing->program_fds.count; kind <= site->kind; kind++)
			vector_push(&placing->program_fds,
				    fcntl(programs.fds[kind], F_DUPFD_CLOEXEC, 0));
	}
	job_init(job, JOB_DOMAIN_PROCESS(pid), run, destroy);

	int rc = job_wait(job) ?: placing->rc;
	if (rc < 0)
		return rc;
	*out = placing->placed;
	placing->placed = (struct breakpoints){ .watch_fd = -1 };
	return 0;
}

struct removal {
	struct breakpoints_list *list;
	atomic_size_t next;
};

static void *remove_some(void *context)
{
	struct removal *removal = context;

	for (size_t i; (i = removal->next++) < removal->list->count;)
		remove_one(&removal->list->items[i]);
	return NULL;
}

void breakpoints_remove_all(struct breakpoints_list *list)
{
	struct removal removal = { .list = list };
	pthread_t threads[BREAKPOINTS_REMOVED_AT_ONCE - 1];
	size_t count = 0;

	while (count < ARRAY_SIZE(threads) && count + 1 < list->count &&
	       thread_start(&threads[count], "hostprof-unhook", remove_some, &removal) == 0)
		count++;
	remove_some(&removal);
	while (count)
		pthread_join(threads[--count], NULL);
	vector_done(list);
}

bool breakpoints_have_lapsed(const struct breakpoints *breakpoints)
{
	struct pollfd event = { .fd = breakpoints->watch_fd };

	return poll(&event, 1, 0) > 0 && event.revents & POLLHUP;
}

#include "uprobe/breakpoint.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>

#include "base/threads/job.h"
#include "capture/probes/hook.h"
#include "proc/procfs.h"

struct placing {
	struct job job;
	pid_t pid;
	int file_fd, program_fd;
	uint64_t file_offset;
	int fd; /* or -errno */
};

static void run(struct job *job)
{
	struct placing *placing = CONTAINER_OF(job, struct placing, job);
	pid_t tid = procfs_lasting_thread(placing->pid);

	if (tid > 0)
		placing->fd = hook_open_uprobe(placing->file_fd, placing->file_offset, tid,
					       placing->program_fd);
}

static void destroy(struct job *job)
{
	struct placing *placing = CONTAINER_OF(job, struct placing, job);

	auto_close(&placing->fd);
	auto_close(&placing->file_fd);
	auto_close(&placing->program_fd);
	free(placing);
}

int breakpoint_place(struct breakpoint *out, pid_t pid, int file_fd, uint64_t file_offset,
		     int program_fd)
{
	struct placing *placing = xmalloc(sizeof(*placing));
	AUTO(job_release) struct job *job = &placing->job;

	*placing = (struct placing){ .pid = pid,
				     .file_fd = fcntl(file_fd, F_DUPFD_CLOEXEC, 0),
				     .program_fd = fcntl(program_fd, F_DUPFD_CLOEXEC, 0),
				     .file_offset = file_offset,
				     .fd = -ESRCH };
	job_init(job, JOB_DOMAIN_PROCESS(pid), run, destroy);

	int rc = job_wait(job);
	if (rc < 0 || placing->fd < 0)
		return rc ?: placing->fd;

	void *page = mmap(NULL, (size_t)getpagesize(), PROT_READ, MAP_SHARED, placing->fd, 0);
	if (page == MAP_FAILED)
		return errno == ENODEV ? -ESRCH : -errno;
	*out = (struct breakpoint){ TAKE_FD(placing->fd), page };
	return 0;
}

void breakpoint_remove(struct breakpoint *breakpoint)
{
	munmap(breakpoint->page, (size_t)getpagesize());
	close(breakpoint->fd);
}

bool breakpoint_has_lapsed(const struct breakpoint *breakpoint)
{
	struct pollfd event = { .fd = breakpoint->fd };

	return poll(&event, 1, 0) > 0 && event.revents & POLLHUP;
}

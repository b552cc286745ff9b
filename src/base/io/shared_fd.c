#include "base/io/shared_fd.h"

#include "base/alloc.h"
#include "base/threads/job.h"

struct shared_fd {
	struct job closing;
	atomic_uint users;
	int fd;
};

static void run_close(struct job *job)
{
	close(CONTAINER_OF(job, struct shared_fd, closing)->fd);
}

static void destroy(struct job *job)
{
	free(CONTAINER_OF(job, struct shared_fd, closing));
}

struct shared_fd *shared_fd_new(int fd, uint64_t device)
{
	struct shared_fd *shared = xzalloc(sizeof(*shared));

	job_init(&shared->closing, JOB_DOMAIN_CLEAN_UP(device), run_close, destroy);
	shared->users = 1;
	shared->fd = fd;
	return shared;
}

int shared_fd_number(const struct shared_fd *shared)
{
	return shared->fd;
}

struct shared_fd *shared_fd_hold(struct shared_fd *shared)
{
	if (shared)
		atomic_fetch_add(&shared->users, 1);
	return shared;
}

void shared_fd_release(struct shared_fd *shared)
{
	if (shared && atomic_fetch_sub(&shared->users, 1) == 1) {
		job_start(&shared->closing);
		job_release(&shared->closing);
	}
}

#include "proc/root.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/table.h"
#include "base/threads/thread.h"
#include "proc/in_root.h"

#define MAX_ROOTS 4096

struct root {
	struct job job;
	struct root_id id;
	pid_t tid, neighbour_pid;
	_Atomic(struct shared_fd *) descriptor;
	atomic_bool failed, closed;
	uint64_t last_seen_ns; /* under the lock */
	size_t processes;
};

struct roots {
	pthread_mutex_t lock;
	struct table by_id;
};

static void close_descriptor(struct root *root)
{
	shared_fd_release(atomic_exchange(&root->descriptor, NULL));
}

/* The process may have changed its root since the event. */
static struct shared_fd *open_if_same(pid_t tid, struct root_id id)
{
	AUTO(close) int fd = tid ? in_root_open_root(tid) : -ESRCH;
	struct statx st;

	if (fd < 0 ||
	    statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO | STATX_MNT_ID, &st) < 0 ||
	    st.stx_mnt_id != id.mount_id || (uint32_t)st.stx_ino != id.inode)
		return NULL;
	return shared_fd_new(TAKE_FD(fd), makedev(st.stx_dev_major, st.stx_dev_minor));
}

static void run_open(struct job *job)
{
	struct root *root = CONTAINER_OF(job, struct root, job);

	root->descriptor =
		open_if_same(root->tid, root->id) ?: open_if_same(root->neighbour_pid, root->id);
	if (!root->descriptor)
		root->failed = true;
	if (root->closed)
		close_descriptor(root);
}

static void destroy(struct job *job)
{
	struct root *root = CONTAINER_OF(job, struct root, job);

	close_descriptor(root);
	free(root);
}

static void close_root(struct root *root)
{
	root->closed = true;
	close_descriptor(root);
	root_release(root);
}

struct roots *roots_new(void)
{
	struct roots *roots = xzalloc(sizeof(*roots));

	pthread_mutex_init(&roots->lock, NULL);
	roots->by_id = TABLE_OF(struct root_id, struct root *);
	return roots;
}

void roots_free(struct roots *roots)
{
	table_for_each(struct root *, root, &roots->by_id)
		close_root(*root);
	table_done(&roots->by_id);
	pthread_mutex_destroy(&roots->lock);
	free(roots);
}

void roots_see(struct roots *roots, const struct event *event)
{
	const struct root_id *id = &event->lifecycle.root;

	LOCK_SCOPE(&roots->lock);
	if (!id->inode || (roots->by_id.count >= MAX_ROOTS && !table_find(&roots->by_id, id)))
		return;

	struct root **slot = table_insert(&roots->by_id, id, NULL);
	if (*slot && (*slot)->failed)
		close_root(TAKE(*slot));
	if (!*slot) {
		*slot = xzalloc(sizeof(**slot));
		job_init(&(*slot)->job, JOB_DOMAIN_PROCESS(event->pid), run_open, destroy);
		(*slot)->id = *id;
		(*slot)->tid = event->lifecycle.tid;
		(*slot)->neighbour_pid = event->lifecycle.neighbour_pid;
		job_start(&(*slot)->job);
	}
	(*slot)->last_seen_ns = MAX((*slot)->last_seen_ns, event->time_ns);
}

struct root *roots_enter(struct roots *roots, struct root_id id)
{
	LOCK_SCOPE(&roots->lock);
	struct root **root = table_find(&roots->by_id, &id);

	return root ? root_enter(*root) : NULL;
}

static bool keep_if_used(void *horizon_ns, void *value)
{
	struct root *root = *(struct root **)value;

	if (root->processes || root->last_seen_ns > *(const uint64_t *)horizon_ns)
		return true;
	close_root(root);
	return false;
}

void roots_sweep(struct roots *roots, uint64_t horizon_ns)
{
	table_sweep(&roots->by_id, &roots->lock, keep_if_used, &horizon_ns);
}

struct root *root_enter(struct root *root)
{
	if (!root)
		return NULL;
	root->processes++;
	return root_hold(root);
}

void root_leave(struct root *root)
{
	if (!root)
		return;
	root->processes--;
	root_release(root);
}

struct shared_fd *root_descriptor(struct root *root)
{
	if (job_wait(&root->job) == 0)
		return shared_fd_hold(root->descriptor);
	root->failed = true;
	return NULL;
}

uint32_t root_mount_id(const struct root *root)
{
	return root->id.mount_id;
}

struct root *root_hold(struct root *root)
{
	job_hold(&root->job);
	return root;
}

void root_release(struct root *root)
{
	job_release(&root->job);
}

bool root_is_closed(const struct root *root)
{
	return root->closed;
}

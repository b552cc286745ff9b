#include "proc/root.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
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
	char *path; /* as we see it; NULL for "/" */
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

static struct root_id identify(int fd, struct statx *st)
{
	if (fd < 0 ||
	    statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO | STATX_MNT_ID, st) < 0)
		return (struct root_id){ 0 };
	return (struct root_id){ (uint32_t)st->stx_mnt_id, (uint32_t)st->stx_ino };
}

struct root_id root_id_of(pid_t tid)
{
	AUTO(close) int fd = in_root_open_root(tid);

	return identify(fd, &(struct statx){ 0 });
}

static char *path_of(int fd)
{
	char link[32], target[PATH_MAX] = "";

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	return readlink(link, target, sizeof(target) - 1) > 1 ? xstrdup(target) : NULL;
}

/* The process may have changed its root since the event. */
static struct shared_fd *open_if_same(struct root *root, pid_t tid)
{
	AUTO(close) int fd = tid ? in_root_open_root(tid) : -ESRCH;
	struct statx st = { 0 };
	struct root_id id = identify(fd, &st);

	if (id.mount_id != root->id.mount_id || id.inode != root->id.inode)
		return NULL;
	root->path = path_of(fd);
	return shared_fd_new(TAKE_FD(fd), makedev(st.stx_dev_major, st.stx_dev_minor));
}

static void run_open(struct job *job)
{
	struct root *root = CONTAINER_OF(job, struct root, job);

	root->descriptor = open_if_same(root, root->tid) ?: open_if_same(root, root->neighbour_pid);
	if (!root->descriptor)
		root->failed = true;
	if (root->closed)
		close_descriptor(root);
}

static void destroy(struct job *job)
{
	struct root *root = CONTAINER_OF(job, struct root, job);

	close_descriptor(root);
	free(root->path);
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

const char *root_path_within(const struct root *root, const char *path)
{
	size_t len = root->path ? strlen(root->path) : 0;

	return len && strncmp(path, root->path, len) == 0 && (path[len] == '/' || !path[len])
		       ? path + len
		       : NULL;
}

uint32_t root_mount_id(const struct root *root)
{
	return root->id.mount_id;
}

bool root_is(const struct root *root, struct root_id id)
{
	return root->id.mount_id == id.mount_id && root->id.inode == id.inode;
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

#include "fdtransfer/peer.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/vector.h"

#define UID_KINDS 4 /* real, effective, saved and filesystem */

struct thread_status {
	pid_t ns_tid;
	bool is_users_own;
};

int peer_open(pid_t pid, uid_t uid, struct peer **out)
{
	AUTO(free) char *path = xasprintf("/proc/%d/task", pid);
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0)
		return errno == ENOENT ? -ESRCH : -errno;
	*out = xzalloc(sizeof(**out));
	(*out)->pid = pid;
	(*out)->uid = uid;
	(*out)->tasks_fd = fd;
	return 0;
}

void peer_free(struct peer *peer)
{
	close(peer->tasks_fd);
	free(peer);
}

static bool all_uids_are(char *text, uid_t uid)
{
	for (int i = 0; i < UID_KINDS; i++) {
		if (strtoul(text, &text, 10) != uid)
			return false;
	}
	return true;
}

static int read_status(const struct peer *peer, const struct peer_thread *thread,
		       struct thread_status *out)
{
	AUTO(close) int fd = openat(thread->dir_fd, "status", O_RDONLY | O_CLOEXEC);
	AUTO(fclose) FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
	AUTO(free) char *line = NULL;
	size_t capacity = 0;
	bool is_read = false;
	struct stat info;

	*out = (struct thread_status){ .ns_tid = thread->tid };
	if (!file || fstat(TAKE_FD(fd), &info) < 0)
		return -ESRCH;
	while (getline(&line, &capacity, file) > 0) {
		/* The file turns root's when a setuid, setgid or setcap program is run. */
		if (strncmp(line, "Uid:", 4) == 0) {
			out->is_users_own =
				info.st_uid == peer->uid && all_uids_are(line + 4, peer->uid);
			is_read = true;
		} else if (strncmp(line, "NSpid:\t", 7) == 0) {
			out->ns_tid = (pid_t)strtol(strrchr(line, '\t'), NULL, 10);
		}
	}
	return is_read ? 0 : -ESRCH;
}

static pid_t *hint_for(struct peer *peer, pid_t ns_tid)
{
	return &peer->tid_hints[(size_t)ns_tid % ARRAY_SIZE(peer->tid_hints)];
}

static bool try_thread(struct peer *peer, pid_t tid, pid_t ns_tid, struct peer_thread *out)
{
	AUTO(free) char *name = xasprintf("%d", tid);
	AUTO(close) int fd = openat(peer->tasks_fd, name, O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct peer_thread thread = { .tid = tid, .ns_tid = ns_tid, .dir_fd = fd };
	struct thread_status status;

	if (fd < 0 || read_status(peer, &thread, &status) < 0)
		return false;
	*hint_for(peer, status.ns_tid) = tid;
	if (status.ns_tid != ns_tid)
		return false;
	thread.dir_fd = TAKE_FD(fd);
	*out = thread;
	return true;
}

int peer_find_thread(struct peer *peer, pid_t ns_tid, struct peer_thread *out)
{
	if (try_thread(peer, *hint_for(peer, ns_tid), ns_tid, out) ||
	    try_thread(peer, ns_tid, ns_tid, out))
		return 0;

	AUTO(close) int fd = openat(peer->tasks_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	AUTO(closedir) DIR *dir = fd < 0 ? NULL : fdopendir(fd);
	if (!dir)
		return errno == ENOENT ? -ESRCH : -errno;
	(void)TAKE_FD(fd);

	VECTOR(pid_t) tids = { 0 };
	bool found = false;

	for (const struct dirent *entry; (entry = readdir(dir));)
		vector_push(&tids, (pid_t)strtol(entry->d_name, NULL, 10));
	/* The newest come last, and they are the ones without a hint. */
	for (size_t i = tids.count; i > 0 && !found; i--)
		found = try_thread(peer, tids.items[i - 1], ns_tid, out);
	vector_done(&tids);
	return found ? 0 : -ESRCH;
}

int peer_check_thread(const struct peer *peer, const struct peer_thread *thread)
{
	struct thread_status status;

	if (read_status(peer, thread, &status) < 0 || status.ns_tid != thread->ns_tid)
		return -ESRCH;
	return status.is_users_own ? 0 : -EACCES;
}

bool peer_has_tid(const struct peer *peer, pid_t tid)
{
	AUTO(free) char *name = xasprintf("%d", tid);
	struct stat info;

	return fstatat(peer->tasks_fd, name, &info, 0) == 0;
}

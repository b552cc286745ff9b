#include "runtime/luajit/source_file.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "files/mapped_file.h"
#include "proc/in_root.h"
#include "proc/inner_view.h"
#include "proc/procfs.h"
#include "proc/rights.h"

#define MAX_FILE_BYTES MIB
#define MAX_PATH_PARTS 128 /* with those of its links */

static bool read_link(pid_t tid, const char *name, char target[PATH_MAX])
{
	AUTO(free) char *link = xasprintf("/proc/%d/%s", tid, name);
	ssize_t length = readlink(link, target, PATH_MAX - 1);

	target[MAX(length, 0)] = 0;
	return length > 0;
}

/* The kernel tells the working directory as we see it, and not the process. */
static bool make_absolute(pid_t tid, char **path)
{
	char root[PATH_MAX], folder[PATH_MAX];

	if (**path == '/')
		return true;
	if (!read_link(tid, "root", root) || !read_link(tid, "cwd", folder))
		return false;

	size_t length = strlen(root);
	if (strncmp(folder, root, length) != 0 ||
	    (length > 1 && folder[length] && folder[length] != '/'))
		return false;

	AUTO(free) char *relative = *path;
	*path = xasprintf("/%s/%s", folder + length, relative);
	return true;
}

static bool predates(const struct stat *st, uint64_t time_ns)
{
	return mapped_file_predates(
		(uint64_t)st->st_ctim.tv_sec * NS_PER_S + (uint64_t)st->st_ctim.tv_nsec, time_ns);
}

/* A rename changes both what is renamed and the folder that it comes into. */
static bool may_have_moved(const struct stat *st, int folder_fd, uint64_t since_ns)
{
	struct stat folder;

	return !predates(st, since_ns) &&
	       (fstat(folder_fd, &folder) < 0 ||
		(folder.st_dev == st->st_dev && !predates(&folder, since_ns)));
}

static bool is_same_file(int fd, int other_fd)
{
	struct stat st, other;

	return fstat(fd, &st) == 0 && fstat(other_fd, &other) == 0 && st.st_dev == other.st_dev &&
	       st.st_ino == other.st_ino;
}

static void replace_fd(int *held, int fd)
{
	auto_close(held);
	*held = fd;
}

/*
 * Follows the path as the process would, by descriptors, so that what is checked is what is used.
 * Returns where it leads, or -1. A link or a folder that was swapped, as in a rollback, may lead to
 * an old file.
 */
static int follow(const struct lua_source_file *file, int root_fd, const struct rights *rights)
{
	AUTO(close) int fd = in_root_find(root_fd, "/");
	AUTO(free) char *path = xstrdup(file->path);
	char *rest = path, *name;

	for (int parts = 0; (name = strtok_r(NULL, "/", &rest)); parts++) {
		if (parts == MAX_PATH_PARTS || !rights_allow(rights, fd))
			return -1;
		if (strcmp(name, "..") == 0 && is_same_file(fd, root_fd))
			continue;

		AUTO(close) int next_fd = openat(fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
		struct stat st;

		if (next_fd < 0 || fstat(next_fd, &st) < 0)
			return -1;
		if (!S_ISLNK(st.st_mode)) {
			if (may_have_moved(&st, fd, file->program_start_ns))
				return -1;
			replace_fd(&fd, TAKE_FD(next_fd));
			continue;
		}

		char target[PATH_MAX] = "";
		if (!predates(&st, file->program_start_ns) ||
		    readlinkat(next_fd, "", target, sizeof(target) - 1) <= 0)
			return -1;
		if (target[0] == '/')
			replace_fd(&fd, in_root_find(root_fd, "/"));
		rest = xasprintf("%s/%s", target, rest);
		free(path);
		path = rest;
	}
	return rights_allow(rights, fd) ? TAKE_FD(fd) : -1;
}

/* -1 if the process has ended, even if another has its pid. */
static int open_root(const struct lua_source_file *file)
{
	uint64_t now_ns = clock_now_ns();
	struct inner_view view;

	if (inner_view_open(file->pid, &view) < 0)
		return -1;

	AUTO(close) int root_fd = view.root_fd;
	return now_ns <= file->start_time_ns + view.age_ns ? TAKE_FD(root_fd) : -1;
}

static int open_source(struct lua_source_file *file)
{
	pid_t tid = procfs_live_thread(file->pid);
	AUTO(rights_done) struct rights rights = { 0 };

	if (tid < 0 || rights_init(&rights, tid) < 0 || !make_absolute(tid, &file->path))
		return -1;

	AUTO(close) int root_fd = open_root(file);
	AUTO(close) int path_fd = root_fd >= 0 ? in_root_find(root_fd, file->path) : -1;
	AUTO(close) int allowed_fd = path_fd >= 0 ? follow(file, root_fd, &rights) : -1;

	/* Only the kernel's way is sure to stay in the root while folders move. */
	return allowed_fd >= 0 && is_same_file(path_fd, allowed_fd) ? in_root_reopen(path_fd) : -1;
}

char *lua_source_file_read(struct lua_source_file *file)
{
	file->program_start_ns =
		file->start_time_ns - MIN(file->start_time_ns, procfs_inherited_age_ns(file->pid));

	AUTO(close) int fd = open_source(file);
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0 || (uint64_t)st.st_size > MAX_FILE_BYTES ||
	    !predates(&st, file->program_start_ns))
		return NULL;

	AUTO(free) char *text = xmalloc((size_t)st.st_size + 1);

	/* The time is taken afterwards too, so that it covers a write in between. */
	return read(fd, text, (size_t)st.st_size) == st.st_size &&
			       fstat(fd, &file->identity) == 0 &&
			       file->identity.st_size == st.st_size &&
			       predates(&file->identity, file->program_start_ns)
		       ? TAKE(text)
		       : NULL;
}

bool lua_source_file_has_changed(const struct lua_source_file *file)
{
	AUTO(close) int root_fd = in_root_open_root(procfs_live_thread(file->pid));
	AUTO(close) int fd = root_fd >= 0 ? in_root_find(root_fd, file->path) : -1;
	const struct stat *old = &file->identity;
	struct stat st;

	return fd >= 0 && fstat(fd, &st) == 0 &&
	       (st.st_dev != old->st_dev || st.st_ino != old->st_ino ||
		memcmp(&st.st_ctim, &old->st_ctim, sizeof(st.st_ctim)) != 0);
}

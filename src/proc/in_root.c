#include "proc/in_root.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "base/io/lease.h"

/* The kernel gives up on a ".." when any rename or mount happens meanwhile. */
#define MAX_TRIES 8

int in_root_open_root(pid_t tid)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/root", tid);
	int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

int in_root_find(int root_fd, const char *path)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC,
				.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };

	for (int tries = 1;; tries++) {
		int fd = (int)syscall(SYS_openat2, root_fd, path, &how, sizeof(how));

		if (fd >= 0 || errno != EAGAIN || tries == MAX_TRIES)
			return fd < 0 ? -errno : fd;
	}
}

DIR *in_root_list(int root_fd, const char *path)
{
	AUTO(close) int path_fd = in_root_find(root_fd, path);
	int fd = path_fd < 0 ? -1 : openat(path_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *entries = fd < 0 ? NULL : fdopendir(fd);

	if (!entries)
		auto_close(&fd);
	return entries;
}

/* Their files look regular, but opening or reading one can act, as on a device. */
static bool is_kernel_interface(int fd)
{
	struct statfs fs;

	if (fstatfs(fd, &fs) < 0)
		return false;
	switch ((uint32_t)fs.f_type) {
	case PROC_SUPER_MAGIC:
	case SYSFS_MAGIC:
	case DEBUGFS_MAGIC:
	case TRACEFS_MAGIC:
	case SECURITYFS_MAGIC:
	case CGROUP_SUPER_MAGIC:
	case CGROUP2_SUPER_MAGIC:
		return true;
	default:
		return false;
	}
}

static int open_unless_leased(int path_fd, uint64_t inode, int flags)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", path_fd);
	if (lease_forbids_reading(path_fd, inode))
		return -EWOULDBLOCK;

	int fd = open(path, flags | O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	return fd < 0 ? -errno : fd;
}

int in_root_reopen(int path_fd)
{
	struct stat st;

	if (fstat(path_fd, &st) < 0)
		return -errno;
	if (!S_ISREG(st.st_mode) || is_kernel_interface(path_fd))
		return -EINVAL;

	int fd = open_unless_leased(path_fd, st.st_ino, O_NOATIME);
	return fd == -EPERM ? open_unless_leased(path_fd, st.st_ino, 0) : fd;
}

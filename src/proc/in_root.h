/*
 * Opens paths that a process chose. They are resolved inside its root, whatever links they hold,
 * and are first opened as O_PATH, since merely opening a device or a FIFO can act or block.
 * A path can lead to a stalled mount, so call these from a job. All return a descriptor or -errno.
 */
#pragma once

#include <dirent.h>
#include <sys/types.h>

/* The root directory of the process that has this thread. */
int in_root_open_root(pid_t tid);

/* An O_PATH descriptor, to be checked before it is reopened. */
int in_root_find(int root_fd, const char *path);

/* The entries of a folder; unlike the others, it returns NULL on failure. */
DIR *in_root_list(int root_fd, const char *path);

/*
 * For reading; the only way to open a file on a process's say. -EINVAL unless path_fd, which is
 * borrowed, is a regular file that holds data. -EWOULDBLOCK while it has a write lease.
 */
int in_root_reopen(int path_fd);

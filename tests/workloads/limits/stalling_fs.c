/*
 * stalling_fs MOUNT_POINT FILE OPERATION SWITCH: a FUSE filesystem that shows FILE as /stalled.
 *
 * While the file SWITCH exists, OPERATION (getattr, open, read or flush) gets no answer, and each
 * such request adds a byte to SWITCH. Killing the server fails all requests, and so frees whoever
 * waits. It says "ready" once it is mounted.
 */
#define FUSE_USE_VERSION 31

#include <errno.h>
#include <fcntl.h>
#include <fuse3/fuse.h>
#include <stdbool.h>
#include <string.h>

#include "../workload.h"

static int file_fd;
static const char *stalled_operation;
static const char *switch_path;

static bool is_stalling(void)
{
	return access(switch_path, F_OK) == 0;
}

static void stall_if_chosen(const char *operation)
{
	if (strcmp(operation, stalled_operation) != 0)
		return;

	int fd = open(switch_path, O_WRONLY | O_APPEND);

	if (fd < 0)
		return;
	dprintf(fd, ".");
	close(fd);
	while (is_stalling())
		usleep(5000);
}

static void *on_init(struct fuse_conn_info *connection, struct fuse_config *config)
{
	/* Every stat comes to the server, and a read needs no stat. */
	config->attr_timeout = 0;
	connection->want &= ~FUSE_CAP_AUTO_INVAL_DATA;
	puts("ready");
	fflush(stdout);
	return NULL;
}

static int on_getattr(const char *path, struct stat *status, struct fuse_file_info *file)
{
	(void)file;
	if (strcmp(path, "/") == 0) {
		*status = (struct stat){ .st_mode = S_IFDIR | 0755, .st_nlink = 2 };
		return 0;
	}
	if (strcmp(path, "/stalled") != 0)
		return -ENOENT;
	stall_if_chosen("getattr");
	return fstat(file_fd, status) < 0 ? -errno : 0;
}

static int on_open(const char *path, struct fuse_file_info *file)
{
	(void)path;
	stall_if_chosen("open");
	/* A running program keeps its pages, but a new reader does not get them from the cache. */
	file->keep_cache = true;
	file->direct_io = is_stalling();
	return 0;
}

static int on_read(const char *path, char *buffer, size_t size, off_t offset,
		   struct fuse_file_info *file)
{
	(void)path;
	(void)file;
	stall_if_chosen("read");

	ssize_t got = pread(file_fd, buffer, size, offset);

	return got < 0 ? -errno : (int)got;
}

static int on_flush(const char *path, struct fuse_file_info *file)
{
	(void)path;
	(void)file;
	stall_if_chosen("flush");
	return 0;
}

int main(int argc, char **argv)
{
	static const struct fuse_operations operations = {
		.init = on_init,
		.getattr = on_getattr,
		.open = on_open,
		.read = on_read,
		.flush = on_flush,
	};

	if (argc != 5)
		return 2;
	file_fd = open(argv[2], O_RDONLY);
	stalled_operation = argv[3];
	switch_path = argv[4];

	char *arguments[] = { argv[0], "-f", "-oro", argv[1], NULL };

	return fuse_main(4, arguments, &operations, NULL);
}

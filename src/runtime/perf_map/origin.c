#include "runtime/perf_map/origin.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/io/small_file.h"

/* A runtime opens its map as it starts. */
#define MAX_DESCRIPTORS 1024

/* The name comes first, since a look at any other file could stall. */
static bool leads_to(const char *link, const char *name, const struct stat *file)
{
	char path[PATH_MAX] = "";
	struct stat st;

	return readlink(link, path, sizeof(path) - 1) > 0 && strcmp(basename(path), name) == 0 &&
	       stat(link, &st) == 0 && st.st_dev == file->st_dev && st.st_ino == file->st_ino;
}

static bool has_written_up_to(pid_t pid, int fd, off_t size)
{
	char path[sizeof("/proc/-2147483648/fdinfo/-2147483648")], text[128];

	snprintf(path, sizeof(path), "/proc/%d/fdinfo/%d", pid, fd);
	if (small_file_read(path, text, sizeof(text)) < 0)
		return false;

	const char *position = strstr(text, "pos:"), *flags = strstr(text, "flags:");
	if (!position || !flags)
		return false;

	unsigned long mode = strtoul(flags + strlen("flags:"), NULL, 8);
	return (mode & O_ACCMODE) != O_RDONLY && !(mode & O_APPEND) &&
	       strtoll(position + strlen("pos:"), NULL, 10) >= size;
}

bool perf_map_is_all_written_by(pid_t pid, const char *name, const struct stat *file)
{
	for (int fd = 0; fd < MAX_DESCRIPTORS; fd++) {
		char link[sizeof("/proc/-2147483648/fd/-2147483648")];

		snprintf(link, sizeof(link), "/proc/%d/fd/%d", pid, fd);
		if (leads_to(link, name, file) && has_written_up_to(pid, fd, file->st_size))
			return true;
	}
	return false;
}

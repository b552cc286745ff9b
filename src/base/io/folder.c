#include "base/io/folder.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/io/sudo.h"
#include "base/log.h"

#define MAX_RESERVE_BYTES GIB
#define RESERVE_ONE_IN 20

static int make_one(const char *path, mode_t mode)
{
	if (mkdir(path, mode) < 0)
		return errno == EEXIST ? 0 : -errno;
	if (lchown(path, (uid_t)-1, sudo_gid()) < 0)
		log_verbose("%s keeps its group: %m", path);
	return 0;
}

int folder_make(const char *path, mode_t mode)
{
	AUTO(free) char *copy = xstrdup(path);
	int first_rc = 0;

	for (char *slash = copy; *slash && (slash = strchr(slash + 1, '/'));) {
		if (!slash[strspn(slash, "/")])
			break;
		*slash = '\0';
		if (first_rc == 0)
			first_rc = make_one(copy, FOLDER_MODE);
		*slash = '/';
	}

	/* A missing parent is only the effect. */
	int rc = make_one(path, mode);
	return rc == -ENOENT && first_rc < 0 ? first_rc : rc;
}

uint64_t folder_room_bytes(const char *path, unsigned int reserves)
{
	struct statvfs fs;

	if (statvfs(path, &fs) < 0 || !fs.f_blocks)
		return UINT64_MAX;

	uint64_t size_bytes = (uint64_t)fs.f_blocks * fs.f_frsize;
	uint64_t free_bytes = (uint64_t)fs.f_bavail * fs.f_frsize;
	uint64_t kept_bytes = reserves * MIN(size_bytes / RESERVE_ONE_IN, MAX_RESERVE_BYTES);

	return free_bytes > kept_bytes ? free_bytes - kept_bytes : 0;
}

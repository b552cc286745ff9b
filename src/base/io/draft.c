#include "base/io/draft.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <time.h>

#include "base/cleanup.h"

#define NAME_PATTERN ".hostprof-????????????????"
#define ABANDONED_AFTER_S 600

/* At random, or whoever shares the folder could take the name first. */
static int choose_name(struct draft *draft)
{
	uint64_t token;

	if (getrandom(&token, sizeof(token), GRND_INSECURE) < 0)
		return -errno;
	snprintf(draft->name, sizeof(draft->name), ".hostprof-%016" PRIx64, token);
	return 0;
}

int draft_open(struct draft *draft, int dir_fd, mode_t mode)
{
	int fd = openat(dir_fd, ".", O_WRONLY | O_TMPFILE | O_CLOEXEC, mode);

	*draft = (struct draft){ .dir_fd = dir_fd };
	if (fd >= 0)
		return fd;

	int rc = choose_name(draft);
	if (rc < 0)
		return rc;
	fd = openat(dir_fd, draft->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
	if (fd >= 0)
		return fd;
	draft->name[0] = '\0';
	return -errno;
}

static int link_nameless(struct draft *draft, int fd)
{
	char self[sizeof("/proc/self/fd/-2147483648")];
	int rc = choose_name(draft);

	if (rc < 0)
		return rc;
	snprintf(self, sizeof(self), "/proc/self/fd/%d", fd);
	/* The first way needs a capability, and the second needs /proc. */
	if (linkat(fd, "", draft->dir_fd, draft->name, AT_EMPTY_PATH) == 0 ||
	    linkat(AT_FDCWD, self, draft->dir_fd, draft->name, AT_SYMLINK_FOLLOW) == 0)
		return 0;
	draft->name[0] = '\0';
	return -errno;
}

int draft_publish(struct draft *draft, int fd, const char *name)
{
	int rc = draft->name[0] ? 0 : link_nameless(draft, fd);

	if (rc < 0)
		return rc;
	if (renameat(draft->dir_fd, draft->name, draft->dir_fd, name) < 0)
		return -errno;
	draft->name[0] = '\0';
	return 0;
}

void draft_discard(struct draft *draft)
{
	if (draft->name[0])
		unlinkat(draft->dir_fd, draft->name, 0);
	draft->name[0] = '\0';
}

static int fill(int fd, const char *bytes, size_t len)
{
	while (len) {
		ssize_t written = write(fd, bytes, len);

		if (written <= 0)
			return written < 0 ? -errno : -EIO;
		bytes += written;
		len -= (size_t)written;
	}

	/* NFS tells of a failed write only at a close, which may be that of a copy. */
	int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	return copy < 0 || close(copy) < 0 ? -errno : 0;
}

int draft_write(int dir_fd, const char *name, const void *bytes, size_t len, mode_t mode)
{
	struct draft draft;
	sigset_t all, before;

	/* So that Ctrl-C leaves no draft behind. */
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);

	AUTO(close) int fd = draft_open(&draft, dir_fd, mode);
	int rc = fd < 0 ? fd : fill(fd, bytes, len);

	if (rc == 0)
		rc = draft_publish(&draft, fd, name);
	draft_discard(&draft);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return rc;
}

void draft_remove_if_abandoned(int dir_fd, const char *name)
{
	struct stat st;

	if (fnmatch(NAME_PATTERN, name, 0) == 0 &&
	    fstatat(dir_fd, name, &st, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(st.st_mode) &&
	    st.st_mtime + ABANDONED_AFTER_S < time(NULL))
		unlinkat(dir_fd, name, 0);
}

#include "base/io/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/alloc.h"
#include "base/io/draft.h"
#include "base/io/sudo.h"

#define MAX_LINKS 40

struct output_file {
	char *label;
	int dir_fd;
	char *name; /* in dir_fd; no link, unless it is one of /proc's */
	bool exists;
	struct stat old; /* if it exists */
	bool in_place;
	int in_place_flags;
	bool is_stdout;
	mode_t max_mode;

	int fd;
	FILE *stream; /* takes over fd */
	struct draft draft;
};

static bool is_same_inode(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* Sets dir_fd and name to those of path, which is relative to dir_fd. */
static int move_to(struct output_file *file, const char *path)
{
	const char *slash = strrchr(path, '/');
	const char *name = slash ? slash + 1 : path;
	AUTO(free) char *dir = slash ? xstrndup(path, (size_t)(name - path)) : xstrdup(".");

	int dir_fd = openat(file->dir_fd, dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (dir_fd < 0)
		return -errno;
	auto_close(&file->dir_fd);
	file->dir_fd = dir_fd;
	free(file->name);
	file->name = xstrdup(*name ? name : ".");
	return 0;
}

/* Such as /proc/self/fd/1, whose text is no path: only the kernel can follow it. */
static bool is_in_proc(int fd)
{
	struct statfs fs;

	return fstatfs(fd, &fs) == 0 && fs.f_type == PROC_SUPER_MAGIC;
}

static int follow_link(struct output_file *file, int link_fd, struct error *err)
{
	uid_t owner = file->old.st_uid;
	char target[PATH_MAX + 1] = "";

	if (owner != 0 && owner != geteuid() && owner != sudo_uid())
		return error_set(err, -EACCES,
				 "cannot write %s: it is a link that another user (uid %u) made; "
				 "remove it, or give the real path",
				 file->label, owner);

	int rc = readlinkat(link_fd, "", target, PATH_MAX) < 0 ? -errno : move_to(file, target);
	return rc < 0 ? error_sys(err, rc, "cannot write %s", file->label) : 0;
}

/* Finds the directory entry that path stands for, and what is there now. */
static int resolve(struct output_file *file, const char *path, struct error *err)
{
	int rc = move_to(file, path);
	if (rc < 0)
		return error_sys(err, rc, "cannot write %s", path);

	for (int links = 0; links < MAX_LINKS; links++) {
		int no_follow = is_in_proc(file->dir_fd) ? 0 : O_NOFOLLOW;
		AUTO(close)
		int fd = openat(file->dir_fd, file->name, O_PATH | O_CLOEXEC | no_follow);

		file->exists = fd >= 0;
		if (fd < 0 && errno == ENOENT)
			return 0;
		if (fd < 0 || fstat(fd, &file->old) < 0)
			return error_sys(err, -errno, "cannot write %s", path);
		if (!S_ISLNK(file->old.st_mode)) {
			/* What a descriptor of the shell's already holds is kept. */
			file->in_place_flags = no_follow ? O_NOFOLLOW : O_APPEND;
			return 0;
		}
		rc = follow_link(file, fd, err);
		if (rc < 0)
			return rc;
	}
	return error_sys(err, -ELOOP, "cannot write %s", path);
}

/* A single file that is mounted into a container cannot be renamed over. */
static bool is_mount_point(const struct output_file *file)
{
	struct statx st;

	return statx(file->dir_fd, file->name, AT_SYMLINK_NOFOLLOW, 0, &st) == 0 &&
	       (st.stx_attributes & STATX_ATTR_MOUNT_ROOT);
}

static int open_in_place(struct output_file *file, int flags)
{
	struct stat now;
	AUTO(close)
	int fd = openat(file->dir_fd, file->name,
			O_WRONLY | O_NOCTTY | O_CLOEXEC | file->in_place_flags | flags);

	if (fd < 0 || fstat(fd, &now) < 0 || fcntl(fd, F_SETFL, file->in_place_flags) < 0)
		return -errno;
	if (!is_same_inode(&now, &file->old))
		return -ESTALE;
	file->fd = TAKE_FD(fd);
	return 0;
}

static int use_stdout(struct output_file *file)
{
	file->in_place = file->exists = file->is_stdout = true;
	file->in_place_flags = O_APPEND;
	file->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
	if (file->fd < 0 || fstat(file->fd, &file->old) < 0)
		return -errno;
	return (fcntl(file->fd, F_GETFL) & O_ACCMODE) == O_RDONLY ? -EBADF : 0;
}

static int open_draft(struct output_file *file)
{
	mode_t mode = file->exists ? file->old.st_mode & file->max_mode : file->max_mode;

	file->fd = draft_open(&file->draft, file->dir_fd, mode);
	return MIN(file->fd, 0);
}

static void discard_draft(struct output_file *file)
{
	if (file->stream)
		fclose(TAKE(file->stream));
	auto_close(&file->fd);
	file->fd = -1;
	draft_discard(&file->draft);
}

static int prepare_draft(struct output_file *file)
{
	/* Older seccomp profiles answer faccessat2() itself with EPERM. */
	if (file->exists && faccessat(file->dir_fd, file->name, W_OK, AT_EACCESS) < 0 &&
	    (errno != EPERM || faccessat(file->dir_fd, ".", F_OK, AT_EACCESS) == 0))
		return -errno;

	/* One with a name was only a trial: it is made again when it is needed. */
	int rc = open_draft(file);
	if (file->draft.name[0])
		discard_draft(file);
	return rc;
}

static int prepare(struct output_file *file)
{
	struct stat standard;

	if (!file->exists)
		return prepare_draft(file);
	if (file->in_place_flags == O_APPEND && fstat(STDOUT_FILENO, &standard) == 0 &&
	    is_same_inode(&standard, &file->old))
		return use_stdout(file);

	file->in_place = !S_ISREG(file->old.st_mode) || file->in_place_flags == O_APPEND ||
			 is_mount_point(file);
	if (!file->in_place)
		return prepare_draft(file);

	int rc = open_in_place(file, O_NONBLOCK);
	bool has_no_reader_yet = rc == -ENXIO && S_ISFIFO(file->old.st_mode);
	return has_no_reader_yet ? 0 : rc;
}

static int open_with_mode(const char *path, mode_t max_mode, struct output_file **out,
			  struct error *err)
{
	AUTO(output_file_free) struct output_file *file = xzalloc(sizeof(*file));
	bool is_dash = strcmp(path, "-") == 0;

	file->label = xstrdup(is_dash ? "stdout" : path);
	file->dir_fd = AT_FDCWD;
	file->max_mode = max_mode;
	file->fd = -1;

	int rc = is_dash ? 0 : resolve(file, path, err);
	if (rc < 0)
		return rc;
	rc = is_dash ? use_stdout(file) : prepare(file);
	if (rc < 0)
		return error_sys(err, rc, "cannot write %s", file->label);
	*out = TAKE(file);
	return 0;
}

int output_file_open(const char *path, struct output_file **out, struct error *err)
{
	return open_with_mode(path, 0666, out, err);
}

int output_file_open_private(const char *path, struct output_file **out, struct error *err)
{
	return open_with_mode(path, 0640, out, err);
}

void output_file_free(struct output_file *file)
{
	if (!file)
		return;
	discard_draft(file);
	auto_close(&file->dir_fd);
	free(file->name);
	free(file->label);
	free(file);
}

static int open_stream(struct output_file *file)
{
	if (file->fd < 0) {
		int rc = file->in_place ? open_in_place(file, 0) : open_draft(file);
		if (rc < 0)
			return rc;
	}
	if (file->in_place && S_ISREG(file->old.st_mode) && file->in_place_flags != O_APPEND &&
	    ftruncate(file->fd, 0) < 0)
		return -errno;
	file->stream = fdopen(file->fd, "w");
	if (!file->stream)
		return -errno;
	file->fd = -1;
	return 0;
}

int output_file_begin(struct output_file *file, FILE **stream, struct error *err)
{
	int rc = open_stream(file);

	if (rc < 0)
		return error_sys(err, rc, "cannot write %s", file->label);
	*stream = file->stream;
	return 0;
}

static int publish_draft(struct output_file *file)
{
	int fd = fileno(file->stream);

	if (fsync(fd) < 0 && errno != EINVAL)
		return -errno;
	/* Where owners cannot be set, as on FAT, the file is still wanted. */
	if (fchown(fd, sudo_uid(), sudo_gid()) < 0 && errno == EDQUOT)
		return -EDQUOT;
	return draft_publish(&file->draft, fd, file->name);
}

int output_file_commit(struct output_file *file, struct error *err)
{
	/* After a failed write, the stream may hold nothing that would fail again. */
	int earlier_errno = errno ? errno : EIO;
	int rc = 0;

	if (fflush(file->stream) != 0)
		rc = -errno;
	else if (ferror(file->stream))
		rc = -earlier_errno;
	else if (!file->in_place)
		rc = publish_draft(file);

	if (fclose(TAKE(file->stream)) != 0 && rc == 0)
		rc = -errno;
	discard_draft(file);
	return rc < 0 ? error_sys(err, rc, "cannot write %s", file->label) : 0;
}

const char *output_file_name(const struct output_file *file)
{
	return file->label;
}

bool output_file_is_stdout(const struct output_file *file)
{
	return file->is_stdout;
}

bool output_file_collides(const struct output_file *a, const struct output_file *b)
{
	struct stat dir_a, dir_b;

	if (a->is_stdout && b->is_stdout)
		return true;
	if (a->exists || b->exists)
		return a->exists && b->exists && is_same_inode(&a->old, &b->old) &&
		       !S_ISCHR(a->old.st_mode);
	return strcmp(a->name, b->name) == 0 && fstat(a->dir_fd, &dir_a) == 0 &&
	       fstat(b->dir_fd, &dir_b) == 0 && is_same_inode(&dir_a, &dir_b);
}

bool output_file_is_abandoned(const struct output_file *file)
{
	struct pollfd state = { .fd = file->fd };

	return file->in_place && S_ISFIFO(file->old.st_mode) && poll(&state, 1, 0) > 0 &&
	       (state.revents & POLLERR);
}

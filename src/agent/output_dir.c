#include "agent/output_dir.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/io/draft.h"
#include "base/io/folder.h"
#include "base/io/output_file.h"
#include "base/log.h"
#include "base/threads/job.h"
#include "store/file_name.h"

#define NEW_LINK ".hostprof-latest"
#define LINK_STEM "latest"

struct kept_file {
	char name[FILE_NAME_STEM_LEN + 16];
	uint64_t bytes;
};

static int open_and_write(const char *path, const struct format *format,
			  const struct profile *profile, struct output_file **file, FILE **stream,
			  struct error *err)
{
	int rc = output_file_open_private(path, file, err);

	if (rc == 0)
		rc = output_file_begin(*file, stream, err);
	if (rc == 0)
		format->write(profile, *stream);
	return rc;
}

int output_write_profile(const char *path, const struct format *format,
			 const struct profile *profile, struct error *err)
{
	AUTO(output_file_free) struct output_file *file = NULL;
	FILE *stream;
	int rc = open_and_write(path, format, profile, &file, &stream, err);

	return rc != 0 ? rc : output_file_commit(file, err);
}

/* Whether it is the link that a run has made, in any format. */
static bool is_our_link(int dir_fd, const char *name)
{
	char target[NAME_MAX + 1] = "";

	return fnmatch(LINK_STEM ".*", name, 0) == 0 &&
	       readlinkat(dir_fd, name, target, NAME_MAX) > 0 && file_name_format(target) &&
	       strcmp(name + strlen(LINK_STEM), target + FILE_NAME_STEM_LEN) == 0;
}

/* Drafts of a run that was killed, and links of one in another format that lead nowhere. */
static void remove_remains(DIR *folder)
{
	rewinddir(folder);
	for (const struct dirent *entry; (entry = readdir(folder));) {
		struct stat st;

		draft_remove_if_abandoned(dirfd(folder), entry->d_name);
		if (is_our_link(dirfd(folder), entry->d_name) &&
		    fstatat(dirfd(folder), entry->d_name, &st, 0) < 0 && errno == ENOENT)
			unlinkat(dirfd(folder), entry->d_name, 0);
	}
}

static void mention_stale_links(const struct output_dir *dir, DIR *folder)
{
	rewinddir(folder);
	for (const struct dirent *entry; (entry = readdir(folder));) {
		if (is_our_link(dirfd(folder), entry->d_name) &&
		    strcmp(entry->d_name + strlen(LINK_STEM), dir->format->endings[0]) != 0)
			log_warning(
				"%s/%s is of a run in another format, and stays as it is; read " LINK_STEM
				"%s, or give that --format",
				dir->path, entry->d_name, dir->format->endings[0]);
	}
}

static int prepare(const struct output_dir *dir, struct error *err)
{
	AUTO(free) char *name = file_name_make(clock_read_ns(CLOCK_REALTIME), dir->format);
	AUTO(free) char *path = xasprintf("%s/%s", dir->path, name);
	AUTO(output_file_free) struct output_file *file = NULL;
	int rc = folder_make(dir->path, FOLDER_MODE);

	if (rc < 0)
		return error_sys(err, rc, "cannot make the folder %s", dir->path);
	rc = output_file_open_private(path, &file, NULL);
	/* Room may come back, and an agent that restarts on a full disk has other work too. */
	if (rc < 0 && rc != -ENOSPC && rc != -EDQUOT)
		return error_sys(err, rc, "cannot write in %s", dir->path);

	AUTO(closedir) DIR *folder = opendir(dir->path);
	if (folder) {
		remove_remains(folder);
		mention_stale_links(dir, folder);
	}
	return 0;
}

struct preparation {
	struct job job; /* first */
	struct output_dir dir;
	int rc;
	struct error err;
};

static void run_preparation(struct job *job)
{
	struct preparation *preparation = (struct preparation *)job;

	preparation->rc = prepare(&preparation->dir, &preparation->err);
}

static void free_preparation(struct job *job)
{
	free(job);
}

int output_dir_prepare(const struct output_dir *dir, struct error *err)
{
	struct preparation *preparation = xzalloc(sizeof(*preparation));
	AUTO(job_release) struct job *job = &preparation->job;

	preparation->dir = *dir;
	job_init(job, JOB_DOMAIN_NONE, run_preparation, free_preparation);
	if (job_wait(job) < 0) {
		log_warning("%s does not answer; its profiles will wait for it", dir->path);
		return 0;
	}
	if (preparation->rc < 0 && err)
		*err = preparation->err;
	return preparation->rc;
}

static int newest_first(const void *a, const void *b)
{
	return strcmp(((const struct kept_file *)b)->name, ((const struct kept_file *)a)->name);
}

/* The latest stays whatever its size, and also if the clock was set back. */
static void remove_oldest(DIR *folder, uint64_t keep_bytes, const char *latest)
{
	VECTOR(struct kept_file) files = { 0 };
	uint64_t bytes = 0;
	bool has_latest = false;

	for (const struct dirent *entry; (entry = readdir(folder));) {
		struct kept_file file;
		struct stat st;

		if (!file_name_format(entry->d_name) ||
		    fstatat(dirfd(folder), entry->d_name, &st, AT_SYMLINK_NOFOLLOW) < 0 ||
		    !S_ISREG(st.st_mode))
			continue;
		if (strcmp(entry->d_name, latest) == 0) {
			bytes += (uint64_t)st.st_size;
			has_latest = true;
		} else {
			snprintf(file.name, sizeof(file.name), "%.*s", (int)sizeof(file.name) - 1,
				 entry->d_name);
			file.bytes = (uint64_t)st.st_size;
			vector_push(&files, file);
		}
	}
	vector_sort(&files, newest_first);
	vector_for_each(file, &files) {
		bytes += file->bytes;
		/* After a failed write, the link still points to the newest. */
		if (bytes > keep_bytes && (has_latest || file != files.items))
			unlinkat(dirfd(folder), file->name, 0);
	}
	vector_done(&files);
}

static int link_latest(const struct output_dir *dir, int dir_fd, const char *name,
		       struct error *err)
{
	AUTO(free) char *link = xasprintf(LINK_STEM "%s", dir->format->endings[0]);
	struct stat st;

	if (fstatat(dir_fd, link, &st, AT_SYMLINK_NOFOLLOW) == 0 && !S_ISLNK(st.st_mode))
		return error_set(err, -EEXIST, "%s/%s is not a link, so it is left alone; move it",
				 dir->path, link);
	unlinkat(dir_fd, NEW_LINK, 0);
	if (symlinkat(name, dir_fd, NEW_LINK) < 0 || renameat(dir_fd, NEW_LINK, dir_fd, link) < 0)
		return error_sys(err, -errno, "cannot make the link %s/%s", dir->path, link);
	return 0;
}

static int check_room(const struct output_dir *dir, struct error *err)
{
	if (dir->keep_bytes || folder_room_bytes(dir->path, 1))
		return 0;
	return error_set(
		err, OUTPUT_DIR_NO_ROOM,
		"a profile is skipped, to leave the last 1 GiB or 5%% free on the disk of %s; make room, or give --keep SIZE to remove old profiles",
		dir->path);
}

static int write_if_room(const struct output_dir *dir, const char *path,
			 const struct profile *profile, struct error *err)
{
	AUTO(output_file_free) struct output_file *file = NULL;
	FILE *stream = NULL;
	int rc = check_room(dir, err);

	if (rc == 0)
		rc = open_and_write(path, dir->format, profile, &file, &stream, err);
	/* Only now is its size known. */
	if (rc == 0 && fflush(stream) == 0 && !ferror(stream))
		rc = check_room(dir, err);
	return rc != 0 ? rc : output_file_commit(file, err);
}

int output_dir_write(const struct output_dir *dir, const struct profile *profile, struct error *err)
{
	AUTO(free) char *name = file_name_make(profile_info(profile)->start_unix_ns, dir->format);
	AUTO(free) char *path = xasprintf("%s/%s", dir->path, name);

	/* Somebody may have cleared it away. */
	folder_make(dir->path, FOLDER_MODE);
	int rc = write_if_room(dir, path, profile, err);
	AUTO(closedir) DIR *folder = opendir(dir->path);

	if (!folder)
		return rc < 0 ? rc : error_sys(err, -errno, "cannot read %s", dir->path);
	if (rc == 0)
		rc = link_latest(dir, dirfd(folder), name, err);
	/* Also after a failure: files that are past the bound may be what fills the disk. */
	if (dir->keep_bytes) {
		remove_oldest(folder, dir->keep_bytes, name);
		remove_remains(folder);
	}
	return rc;
}

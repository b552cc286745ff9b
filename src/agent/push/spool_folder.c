#include "agent/push/spool_folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "agent/push/spool_file.h"
#include "base/io/draft.h"
#include "base/io/folder.h"
#include "base/log.h"

#define NUMBER_DIGITS 16
/* A higher one is not ours, and counting on from it could wrap around. */
#define MAX_NUMBER INT64_MAX
#define SUFFIX ".part"
#define MAX_FILE_BYTES (16 * MIB)

struct name {
	char text[NUMBER_DIGITS + sizeof(SUFFIX)];
};

static struct name name_of(uint64_t number)
{
	struct name name;

	snprintf(name.text, sizeof(name.text), "%0*" PRIx64 SUFFIX, NUMBER_DIGITS, number);
	return name;
}

static int by_number(const void *a, const void *b)
{
	return COMPARE(((const struct stored_part *)a)->number,
		       ((const struct stored_part *)b)->number);
}

static int list_files(struct spool_folder *folder, struct stored_parts *found)
{
	AUTO(closedir) DIR *dir = opendir(folder->path);

	if (!dir)
		return -errno;
	for (const struct dirent *entry; (entry = readdir(dir));) {
		uint64_t number = strtoull(entry->d_name, NULL, 16);
		struct stat file;

		draft_remove_if_abandoned(dirfd(dir), entry->d_name);
		if (number > MAX_NUMBER || strcmp(entry->d_name, name_of(number).text) != 0 ||
		    fstatat(dirfd(dir), entry->d_name, &file, AT_SYMLINK_NOFOLLOW) < 0 ||
		    !S_ISREG(file.st_mode))
			continue;
		vector_push(found, (struct stored_part){ number, (size_t)file.st_size });
		folder->next_number = MAX(folder->next_number, number + 1);
	}
	vector_sort(found, by_number);
	return 0;
}

bool spool_folder_is_in_place(const struct spool_folder *folder)
{
	struct stat held, named;

	return folder->fd >= 0 && fstat(folder->fd, &held) == 0 && held.st_nlink &&
	       stat(folder->path, &named) == 0 && held.st_dev == named.st_dev &&
	       held.st_ino == named.st_ino;
}

int spool_folder_open(struct spool_folder *folder, struct stored_parts *found, struct error *err)
{
	int rc = folder_make(folder->path, 0700);

	if (rc < 0)
		return error_sys(err, rc, "cannot make %s", folder->path);

	AUTO(close) int fd = open(folder->path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (fd < 0 || faccessat(fd, ".", W_OK, AT_EACCESS) < 0)
		return error_sys(err, -errno, "cannot use %s", folder->path);
	if (flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
		return error_set(err, -EBUSY,
				 "another agent uses %s; give each its own --spool-dir",
				 folder->path);

	rc = list_files(folder, found);
	if (rc < 0)
		return error_sys(err, rc, "cannot list %s", folder->path);
	auto_close(&folder->fd);
	folder->fd = TAKE_FD(fd);
	return 0;
}

void spool_folder_done(struct spool_folder *folder)
{
	auto_close(&folder->fd);
	free(folder->path);
}

/* It is not synced, which would be slow. The checksum tells of a power cut. */
int spool_folder_write(struct spool_folder *folder, const void *bytes, size_t len, uint64_t *number,
		       struct error *err)
{
	if (folder->leaves_room && folder_room_bytes(folder->path, 1) < len)
		return error_set(err, -ENOSPC, "the disk of %s is nearly full", folder->path);

	int rc = draft_write(folder->fd, name_of(folder->next_number).text, bytes, len, 0600);
	if (rc < 0)
		return error_sys(err, rc, "cannot write in %s", folder->path);
	*number = folder->next_number++;
	return 0;
}

int spool_folder_read(const struct spool_folder *folder, struct stored_part part, uint8_t **out)
{
	struct name name = name_of(part.number);

	if (part.len > MAX_FILE_BYTES)
		return -EFBIG;

	AUTO(close)
	int fd = openat(folder->fd, name.text, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0)
		return -errno;

	AUTO(free) uint8_t *bytes = xmalloc(part.len + 1);
	ssize_t len = read(fd, bytes, part.len);
	if (len < 0)
		return -errno;

	struct spooled_part contents;
	int rc = (size_t)len < part.len
			 ? -EBADMSG
			 : spool_file_decode(cursor_over(bytes, part.len), &contents);

	if (rc == -ENOTSUP)
		log_warning("%s/%s is of a later release of hostprof, and is left for that",
			    folder->path, name.text);
	if (rc == 0)
		*out = TAKE(bytes);
	return rc;
}

void spool_folder_remove(const struct spool_folder *folder, uint64_t number)
{
	unlinkat(folder->fd, name_of(number).text, 0);
}

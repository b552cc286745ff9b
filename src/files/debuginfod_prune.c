#include "files/debuginfod_prune.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "base/cleanup.h"
#include "base/io/draft.h"
#include "base/io/small_file.h"
#include "base/vector.h"

#define INTERVAL_FILE "cache_clean_interval_s" /* its time is that of the last cleaning */
#define AGE_FILE "max_unused_age_s"
#define DEFAULT_INTERVAL_S 86400
#define DEFAULT_AGE_S (7 * 86400L)
#define DEBUG_FILE "debuginfo"
#define OWN_MARK "hostprof"
#define MIN_BUILD_ID_DIGITS 16

struct own_file {
	char *build_id;
	time_t used;
	uint64_t bytes;
};

static int open_entry(DIR *cache, const char *name)
{
	if (strlen(name) < MIN_BUILD_ID_DIGITS || name[strspn(name, "0123456789abcdef")])
		return -1;
	return openat(dirfd(cache), name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static bool stat_file(int dir_fd, const char *name, struct stat *st)
{
	return fstatat(dir_fd, name, st, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(st->st_mode);
}

static time_t last_use(const struct stat *st)
{
	return MAX(st->st_atime, st->st_mtime);
}

static long setting(const char *cache, const char *name, long fallback)
{
	AUTO(free) char *path = xasprintf("%s/%s", cache, name);

	return small_file_number(path, fallback);
}

/* DEBUGINFOD_CACHE_PATH may lead to a folder that holds other things too. */
static bool is_cached_file(const char *name)
{
	static const char *const prefixes[] = { DEBUG_FILE, "executable", "source",
						"section-", "hdr-",	  ".hostprof-" };

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
		if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
			return true;
	}
	return false;
}

static void prune_entry(DIR *cache, const char *build_id, time_t unused_since)
{
	AUTO(close) int fd = open_entry(cache, build_id);
	AUTO(closedir) DIR *folder = fd < 0 ? NULL : fdopendir(fd);
	struct stat st;

	if (!folder)
		return;
	fd = -1;

	/* A download may be about to begin in a folder that is new. */
	bool is_old = fstat(dirfd(folder), &st) == 0 && st.st_mtime < unused_since;

	for (const struct dirent *entry; (entry = readdir(folder));) {
		if (is_cached_file(entry->d_name) && stat_file(dirfd(folder), entry->d_name, &st) &&
		    last_use(&st) < unused_since)
			unlinkat(dirfd(folder), entry->d_name, 0);
	}
	if (!stat_file(dirfd(folder), DEBUG_FILE, &st))
		unlinkat(dirfd(folder), OWN_MARK, 0);
	if (is_old)
		unlinkat(dirfd(cache), build_id, AT_REMOVEDIR);
}

void debuginfod_prune_unused(const char *cache)
{
	AUTO(closedir) DIR *folder = opendir(cache);
	long interval_s = setting(cache, INTERVAL_FILE, DEFAULT_INTERVAL_S);
	struct stat st;

	if (!folder)
		return;
	if (!stat_file(dirfd(folder), INTERVAL_FILE, &st)) {
		AUTO(free) char *text = xasprintf("%ld", interval_s);

		draft_write(dirfd(folder), INTERVAL_FILE, text, strlen(text), 0644);
	} else if (time(NULL) - st.st_mtime < interval_s) {
		return;
	}
	utimensat(dirfd(folder), INTERVAL_FILE, NULL, AT_SYMLINK_NOFOLLOW);

	time_t unused_since = time(NULL) - MAX(setting(cache, AGE_FILE, DEFAULT_AGE_S), 0);
	for (const struct dirent *entry; (entry = readdir(folder));)
		prune_entry(folder, entry->d_name, unused_since);
}

static int latest_first(const void *a, const void *b)
{
	return COMPARE(((const struct own_file *)b)->used, ((const struct own_file *)a)->used);
}

static void remove_own(DIR *cache, const char *build_id)
{
	AUTO(close) int fd = open_entry(cache, build_id);

	unlinkat(fd, DEBUG_FILE, 0);
	unlinkat(fd, OWN_MARK, 0);
	unlinkat(dirfd(cache), build_id, AT_REMOVEDIR);
}

void debuginfod_prune_own(const char *cache, const char *new_build_id, uint64_t max_bytes)
{
	AUTO(closedir) DIR *folder = opendir(cache);
	VECTOR(struct own_file) others = { 0 };
	uint64_t bytes = 0;

	for (const struct dirent *entry; folder && (entry = readdir(folder));) {
		AUTO(close) int fd = open_entry(folder, entry->d_name);
		struct stat file, mark;

		if (fd < 0 || !stat_file(fd, DEBUG_FILE, &file))
			continue;
		if (strcmp(entry->d_name, new_build_id) == 0) {
			draft_write(fd, OWN_MARK, "", 0, 0644);
			bytes += (uint64_t)file.st_size;
		} else if (stat_file(fd, OWN_MARK, &mark)) {
			vector_push(&others,
				    (struct own_file){ xstrdup(entry->d_name), last_use(&file),
						       (uint64_t)file.st_size });
		}
	}
	vector_sort(&others, latest_first);
	vector_for_each(file, &others) {
		bytes += file->bytes;
		if (bytes > max_bytes)
			remove_own(folder, file->build_id);
		free(file->build_id);
	}
	vector_done(&others);
}

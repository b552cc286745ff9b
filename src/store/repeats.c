#include "store/repeats.h"

#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "base/table.h"

#define LATEST "latest."
#define DATED "hostprof-"

static bool have_same_bytes(const char *a, const char *b)
{
	AUTO(fclose) FILE *one = fopen(a, "re");
	AUTO(fclose) FILE *other = fopen(b, "re");
	int byte = 0;

	while (one && other && byte != EOF) {
		byte = getc_unlocked(one);
		if (byte != getc_unlocked(other))
			return false;
	}
	return byte == EOF;
}

/* scp and kubectl cp may turn the link into a file. */
static bool is_latest_beside(const char *path, const char *other)
{
	size_t folder_len = (size_t)(basename(path) - path);

	return strncmp(path, other, folder_len) == 0 &&
	       strncmp(other + folder_len, DATED, strlen(DATED)) == 0 &&
	       have_same_bytes(path, other);
}

const char *repeats_original_of(const char *const *paths, size_t count, size_t index)
{
	const char *path = paths[index];
	bool is_latest = strncmp(basename(path), LATEST, strlen(LATEST)) == 0;
	struct stat link, file, other;

	if (lstat(path, &link) < 0 || (!S_ISLNK(link.st_mode) && !is_latest) ||
	    stat(path, &file) < 0 || !S_ISREG(file.st_mode))
		return NULL;
	for (size_t i = 0; i < count; i++) {
		if (i == index || lstat(paths[i], &other) < 0 || !S_ISREG(other.st_mode) ||
		    other.st_size != file.st_size)
			continue;
		if (S_ISLNK(link.st_mode) && other.st_dev == file.st_dev &&
		    other.st_ino == file.st_ino)
			return paths[i];
		if (is_latest && is_latest_beside(path, paths[i]))
			return paths[i];
	}
	return NULL;
}

static bool is_repeat(const struct source *source, const struct source *other)
{
	return other->named_us == source->named_us && (source->folder || other->folder) &&
	       have_same_bytes(source->path, other->path);
}

void repeats_drop(struct sources *sources)
{
	struct table starts = TABLE_OF(uint64_t, bool);
	struct source *kept = sources->list.items;

	vector_for_each(source, &sources->list) {
		bool *is_known = table_insert(&starts, &source->named_us, NULL);
		const struct source *other = *is_known ? sources->list.items : kept;

		*is_known = source->named_us;
		while (other < kept && !is_repeat(source, other))
			other++;
		if (other == kept) {
			*kept++ = *source;
			continue;
		}
		log_verbose("%s is %s again, and counts once", source->path, other->path);
		free(source->path);
	}
	if (sources->list.count)
		sources->list.count = (size_t)(kept - sources->list.items);
	table_done(&starts);
}

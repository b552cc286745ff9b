#include "runtime/builds.h"

#include <errno.h>

#include "base/log.h"
#include "base/table.h"
#include "base/threads/thread.h"

#define MIN_FILE_BYTES RUNTIME_MIN_CODE_BYTES
#define LARGE_FILE_BYTES MIB /* most runtimes have at least three times that */
#define MAX_BUILDS 256
#define MAX_OTHER_FILES 2048
#define MAX_WARNINGS 16

struct known_build {
	struct runtime_build build;
	uint64_t mapped_ns;
};

struct warning_key {
	const struct runtime *runtime;
	char version[RUNTIME_VERSION_SIZE];
};

struct runtime_builds {
	atomic_uint references; /* the store may outlive the recording */
	const struct runtime *const *table;

	pthread_mutex_t lock; /* never held across I/O */
	struct build_listener listener;
	struct table known, others; /* by file_identity */
	struct table warned;
};

enum acquaintance {
	FILE_UNKNOWN,
	FILE_TOLD,
	FILE_WITH_NOTHING_TO_TELL,
};

static enum acquaintance tell_if_known(struct runtime_builds *builds,
				       const struct file_identity *identity,
				       const struct mapped_by *by)
{
	LOCK_SCOPE(&builds->lock);
	struct known_build *known = table_find(&builds->known, identity);

	if (!known)
		return table_find(&builds->others, identity) ? FILE_WITH_NOTHING_TO_TELL
							     : FILE_UNKNOWN;
	known->mapped_ns = clock_now_ns();
	if (known->build.obstacle || !builds->listener.mapped)
		return FILE_WITH_NOTHING_TO_TELL;
	builds->listener.mapped(builds->listener.context, &known->build, by);
	return FILE_TOLD;
}

static void forget_longest_unmapped(struct table *table)
{
	const struct known_build *oldest = NULL;

	table_for_each(struct known_build, known, table) {
		if (!oldest || known->mapped_ns < oldest->mapped_ns)
			oldest = known;
	}
	if (oldest)
		table_remove(table, table_key_of(table, oldest));
}

static void remember(struct runtime_builds *builds, const struct file_identity *identity,
		     const struct runtime_build *build)
{
	LOCK_SCOPE(&builds->lock);
	if (!build->runtime) {
		if (builds->others.count >= MAX_OTHER_FILES)
			table_done(&builds->others);
		table_insert(&builds->others, identity, NULL);
		return;
	}
	if (builds->known.count >= MAX_BUILDS)
		forget_longest_unmapped(&builds->known);
	*(struct known_build *)table_insert(&builds->known, identity, NULL) =
		(struct known_build){ *build, clock_now_ns() };
}

static bool is_first_warning(struct runtime_builds *builds, const struct runtime_build *build)
{
	struct warning_key key = { .runtime = build->runtime };
	bool added = false;

	snprintf(key.version, sizeof(key.version), "%s", build->version);
	LOCK_SCOPE(&builds->lock);
	if (builds->warned.count < MAX_WARNINGS)
		table_insert(&builds->warned, &key, &added);
	return added;
}

static uint64_t end_of_segments(const struct elf_image *elf)
{
	uint64_t end = 0;

	vector_for_each(segment, &elf->segments)
		end = MAX(end, segment->p_offset + segment->p_filesz);
	return end;
}

/* Its runtime is NULL if it holds none. */
static struct runtime_build probe(const struct runtime *const *table, const struct elf_image *elf,
				  const char *path)
{
	bool is_large = foreign_file_size(elf->file) >= LARGE_FILE_BYTES;

	for (; *table; table++) {
		struct runtime_build build = { .runtime = *table };

		if ((*table)->probe && (is_large || (*table)->is_small) &&
		    (*table)->probe(elf, path, &build)) {
			build.place = script_place_of_interpreter(elf);
			build.end_offset = end_of_segments(elf);
			return build;
		}
	}
	return (struct runtime_build){ 0 };
}

/* Remembers nothing if the file could not be read. */
static void examine(struct runtime_builds *builds, struct foreign_file *file, const char *path)
{
	AUTO(foreign_file_release) struct foreign_file *reader = foreign_file_for_job(file);
	struct runtime_build build = { 0 };
	struct elf_image elf;

	READ_SCOPE(reads);
	if (elf_image_init(&elf, reader) == 0)
		build = probe(builds->table, &elf, path);
	elf_image_done(&elf);
	if (!reads.rc)
		remember(builds, foreign_file_identity(file), &build);
}

static bool on_mapped(void *builds, struct foreign_file *file, const struct mapped_by *by)
{
	const struct file_identity *identity = foreign_file_identity(file);

	if (identity->size < MIN_FILE_BYTES)
		return false;

	enum acquaintance acquaintance = tell_if_known(builds, identity, by);
	if (acquaintance == FILE_UNKNOWN) {
		examine(builds, file, by->mapping->path);
		acquaintance = tell_if_known(builds, identity, by);
	}
	return acquaintance != FILE_WITH_NOTHING_TO_TELL;
}

static void release(void *context)
{
	struct runtime_builds *builds = context;

	if (atomic_fetch_sub(&builds->references, 1) != 1)
		return;
	table_done(&builds->known);
	table_done(&builds->others);
	table_done(&builds->warned);
	pthread_mutex_destroy(&builds->lock);
	free(builds);
}

struct runtime_builds *runtime_builds_new(const struct runtime *const *table,
					  struct file_store *store, struct build_listener listener)
{
	struct runtime_builds *builds = xzalloc(sizeof(*builds));

	builds->references = 2;
	builds->table = table;
	pthread_mutex_init(&builds->lock, NULL);
	builds->listener = listener;
	builds->known = TABLE_OF(struct file_identity, struct known_build);
	builds->others = TABLE_OF(struct file_identity, char);
	builds->warned = TABLE_OF(struct warning_key, char);
	file_store_watch(store, (struct file_watcher){ on_mapped, release, builds });
	return builds;
}

void runtime_builds_free(struct runtime_builds *builds)
{
	pthread_mutex_lock(&builds->lock);
	builds->listener.mapped = NULL;
	pthread_mutex_unlock(&builds->lock);
	release(builds);
}

int runtime_builds_find(struct runtime_builds *builds, const struct file_claim *claim,
			struct runtime_build *out)
{
	/* Asked first: a file is remembered before it is dismissed. */
	bool is_dismissed = file_claim_is_dismissed(claim);
	const struct file_identity *identity = file_claim_identity(claim);

	if (!identity)
		return -EAGAIN;

	LOCK_SCOPE(&builds->lock);
	const struct known_build *known = table_find(&builds->known, identity);

	if (known)
		*out = known->build;
	else if (!is_dismissed && identity->size >= MIN_FILE_BYTES &&
		 !table_find(&builds->others, identity))
		return -EAGAIN;
	return known ? 0 : -ENOENT;
}

void runtime_builds_warn(struct runtime_builds *builds, const struct runtime_build *build,
			 const char *path)
{
	if (is_first_warning(builds, build))
		log_warning("%s %s (%s) gets only native frames: %s", build->runtime->title,
			    build->version, path, build->obstacle);
}

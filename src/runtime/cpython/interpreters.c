#include "runtime/cpython/interpreters.h"

#include <errno.h>

#include "base/log.h"
#include "base/table.h"
#include "base/threads/thread.h"
#include "runtime/cpython/build.h"

#define MIN_INTERPRETER_BYTES MIB /* the smallest have about three times that */
#define MAX_INTERPRETERS 256
#define MAX_OTHER_FILES 2048
#define MAX_WARNINGS 16

struct interpreter {
	struct python_build build;
	GElf_Phdr *segments;
	size_t segment_count;
	uint64_t mapped_ns;
};

struct python_interpreters {
	atomic_uint references; /* jobs and the store may outlive the recording */

	pthread_mutex_t lock; /* never held across I/O */
	struct python_listener listener;
	struct table known, others; /* by file_identity */
	struct table warned; /* by version */
	struct job *last_host_job;
};

/* The sampler finds a libpython by way of the program that has loaded it. */
struct host_job {
	struct job job;
	struct python_interpreters *interpreters;
	pid_t tid;
};

static struct python_interpreters *hold(struct python_interpreters *interpreters)
{
	atomic_fetch_add(&interpreters->references, 1);
	return interpreters;
}

static void release(void *context)
{
	struct python_interpreters *interpreters = context;

	if (atomic_fetch_sub(&interpreters->references, 1) != 1)
		return;
	table_for_each(struct interpreter, interpreter, &interpreters->known)
		free(interpreter->segments);
	table_done(&interpreters->known);
	table_done(&interpreters->others);
	table_done(&interpreters->warned);
	pthread_mutex_destroy(&interpreters->lock);
	free(interpreters);
}

static void tell_host(struct python_interpreters *interpreters, const struct elf_image *elf)
{
	const struct python_file host = { .role = PYTHON_HOST,
					  .size = foreign_file_size(elf->file),
					  .segments = elf->segments.items,
					  .segment_count = elf->segments.count,
					  .debug_vaddr = elf_image_dynamic_vaddr(elf, DT_DEBUG) };

	/* A program's own interpreter overrides that of a library, which extensions may pull in. */
	if (!host.debug_vaddr || python_build_is_in(elf) || foreign_file_failed_reads(elf->file))
		return;

	LOCK_SCOPE(&interpreters->lock);
	if (interpreters->listener.found)
		interpreters->listener.found(interpreters->listener.context, &host);
}

static void run_host_job(struct job *job)
{
	struct host_job *host = CONTAINER_OF(job, struct host_job, job);
	AUTO(foreign_file_release) struct foreign_file *file = NULL;
	int fd = mapped_file_open_executable(host->tid);

	if (fd < 0 || foreign_file_new(fd, &file) < 0)
		return;

	AUTO(foreign_file_release) struct foreign_file *reader = foreign_file_for_job(file);
	struct elf_image elf;
	if (elf_image_init(&elf, reader) == 0)
		tell_host(host->interpreters, &elf);
	elf_image_done(&elf);
}

static void free_host_job(struct job *job)
{
	struct host_job *host = CONTAINER_OF(job, struct host_job, job);

	release(host->interpreters);
	free(host);
}

/* Under the lock. A job of its own, since the program may be on a filesystem that stalls. */
static void look_for_host(struct python_interpreters *interpreters, pid_t tid)
{
	struct host_job *host = xzalloc(sizeof(*host));

	job_init(&host->job, JOB_DOMAIN_PROCESS(tid), run_host_job, free_host_job);
	host->interpreters = hold(interpreters);
	host->tid = tid;
	job_start(&host->job);
	job_release(interpreters->last_host_job);
	interpreters->last_host_job = &host->job;
}

/* Under the lock. */
static void tell(struct python_interpreters *interpreters, const struct interpreter *interpreter,
		 uint64_t size, pid_t tid)
{
	const struct python_build *build = &interpreter->build;
	const struct python_file file = { .role = build->is_library ? PYTHON_LIBRARY
								    : PYTHON_PROGRAM,
					  .size = size,
					  .segments = interpreter->segments,
					  .segment_count = interpreter->segment_count,
					  .abi = build->abi };

	if (!interpreters->listener.found)
		return;
	interpreters->listener.found(interpreters->listener.context, &file);
	if (build->is_library)
		look_for_host(interpreters, tid);
}

enum verdict {
	VERDICT_NONE,
	VERDICT_TOLD,
	VERDICT_NOTHING_TO_TELL,
};

static enum verdict recall(struct python_interpreters *interpreters,
			   const struct file_identity *identity, pid_t tid)
{
	LOCK_SCOPE(&interpreters->lock);
	struct interpreter *interpreter = table_find(&interpreters->known, identity);

	if (!interpreter)
		return table_find(&interpreters->others, identity) ? VERDICT_NOTHING_TO_TELL
								   : VERDICT_NONE;
	interpreter->mapped_ns = clock_now_ns();
	if (interpreter->build.obstacle)
		return VERDICT_NOTHING_TO_TELL;
	tell(interpreters, interpreter, identity->size, tid);
	return VERDICT_TOLD;
}

static void remember_other(struct python_interpreters *interpreters,
			   const struct file_identity *identity)
{
	LOCK_SCOPE(&interpreters->lock);
	if (interpreters->others.count >= MAX_OTHER_FILES)
		table_done(&interpreters->others);
	table_insert(&interpreters->others, identity, NULL);
}

static void forget_longest_unmapped(struct table *known)
{
	const struct interpreter *oldest = NULL;

	table_for_each(struct interpreter, interpreter, known) {
		if (!oldest || interpreter->mapped_ns < oldest->mapped_ns)
			oldest = interpreter;
	}
	if (!oldest)
		return;

	struct file_identity identity = *(const struct file_identity *)table_key_of(known, oldest);
	free(oldest->segments);
	table_remove(known, &identity);
}

static void remember_interpreter(struct python_interpreters *interpreters,
				 const struct elf_image *elf, const struct python_build *build)
{
	LOCK_SCOPE(&interpreters->lock);
	if (interpreters->known.count >= MAX_INTERPRETERS)
		forget_longest_unmapped(&interpreters->known);

	struct interpreter *interpreter =
		table_insert(&interpreters->known, foreign_file_identity(elf->file), NULL);
	free(interpreter->segments); /* if another job was examining it too */
	*interpreter = (struct interpreter){
		.build = *build,
		.segments = xmemdup(elf->segments.items, elf->segments.count * sizeof(GElf_Phdr)),
		.segment_count = elf->segments.count,
		.mapped_ns = clock_now_ns(),
	};
}

static bool is_first_warning(struct python_interpreters *interpreters, const char *version)
{
	char key[PYTHON_VERSION_SIZE] = { 0 };
	bool added = false;

	snprintf(key, sizeof(key), "%s", version);
	LOCK_SCOPE(&interpreters->lock);
	if (interpreters->warned.count < MAX_WARNINGS)
		table_insert(&interpreters->warned, key, &added);
	return added;
}

/* Leaves no verdict if the file could not be read. */
static void examine(struct python_interpreters *interpreters, struct foreign_file *file,
		    const char *path)
{
	AUTO(foreign_file_release) struct foreign_file *reader = foreign_file_for_job(file);
	struct elf_image elf;
	bool is_python = elf_image_init(&elf, reader) == 0 && python_build_is_in(&elf);
	struct python_build build = is_python ? python_build_of(&elf) : (struct python_build){ 0 };
	bool was_read = !foreign_file_failed_reads(reader);

	if (was_read && !is_python)
		remember_other(interpreters, foreign_file_identity(file));
	if (was_read && is_python)
		remember_interpreter(interpreters, &elf, &build);
	if (was_read && build.obstacle && is_first_warning(interpreters, build.version))
		log_warning("Python %s (%s) gets only native frames: %s", build.version, path,
			    build.obstacle);
	elf_image_done(&elf);
}

static bool on_mapped(void *context, struct foreign_file *file, const struct mapping_event *mapping)
{
	const struct file_identity *identity = foreign_file_identity(file);

	if (identity->size < MIN_INTERPRETER_BYTES)
		return false;

	enum verdict verdict = recall(context, identity, mapping->tid);
	if (verdict == VERDICT_NONE) {
		examine(context, file, mapping->path);
		verdict = recall(context, identity, mapping->tid);
	}
	return verdict != VERDICT_NOTHING_TO_TELL;
}

struct python_interpreters *python_interpreters_new(struct file_store *store,
						    struct python_listener listener)
{
	struct python_interpreters *interpreters = xzalloc(sizeof(*interpreters));

	interpreters->references = 1;
	pthread_mutex_init(&interpreters->lock, NULL);
	interpreters->listener = listener;
	interpreters->known = TABLE_OF(struct file_identity, struct interpreter);
	interpreters->others = TABLE_OF(struct file_identity, char);
	interpreters->warned = TABLE_OF(char[PYTHON_VERSION_SIZE], char);
	file_store_watch(store, (struct file_watcher){ on_mapped, release, hold(interpreters) });
	return interpreters;
}

static struct job *take_last_host_job(struct python_interpreters *interpreters)
{
	LOCK_SCOPE(&interpreters->lock);
	return TAKE(interpreters->last_host_job);
}

static void drop_listener(struct python_interpreters *interpreters)
{
	LOCK_SCOPE(&interpreters->lock);
	interpreters->listener.found = NULL;
}

void python_interpreters_free(struct python_interpreters *interpreters)
{
	drop_listener(interpreters);
	job_release(take_last_host_job(interpreters));
	release(interpreters);
}

void python_interpreters_wait(struct python_interpreters *interpreters)
{
	AUTO(job_release) struct job *job = take_last_host_job(interpreters);

	if (job)
		job_wait(job);
}

struct version_search {
	const struct table *known;
	const struct interpreter **found;
};

static bool is_interpreter(const void *context, const struct region *region)
{
	const struct version_search *search = context;
	const struct file_identity *identity =
		region->claim ? file_claim_identity(region->claim) : NULL;

	*search->found = identity ? table_find(search->known, identity) : NULL;
	return *search->found;
}

char *python_interpreters_version(struct python_interpreters *interpreters,
				  const struct process *process)
{
	const struct interpreter *found = NULL;

	LOCK_SCOPE(&interpreters->lock);
	if (interpreters->known.count)
		address_space_has(process->space, is_interpreter,
				  &(struct version_search){ &interpreters->known, &found });
	return found ? xstrdup(found->build.version) : NULL;
}

#include "runtime/luajit/sources.h"

#include <string.h>

#include "base/alloc.h"
#include "base/hash.h"
#include "base/memory_budget.h"
#include "base/threads/job.h"
#include "runtime/luajit/source_file.h"

/* For each process. */
#define MAX_FILES 4096
#define MAX_BYTES MIB
#define MAX_BYTES_READ (32 * MIB)

struct source {
	struct lua_source_file file;
	struct lua_outline *outline;
	uint64_t checked_ns;
	bool has_changed; /* the outline stays, since frames may still point into it */
};

/* Reads a file, or only checks it. It has its own copy, since it may be left behind. */
struct visit {
	struct job job;
	struct lua_source_file file;

	struct lua_outline *outline; /* or NULL */
	bool has_changed;
};

static void run_reading(struct job *job)
{
	struct visit *visit = CONTAINER_OF(job, struct visit, job);
	AUTO(free) char *text = lua_source_file_read(&visit->file);

	if (text)
		visit->outline =
			lua_outline_new(cursor_over(text, (size_t)visit->file.identity.st_size));
}

static void run_check(struct job *job)
{
	struct visit *visit = CONTAINER_OF(job, struct visit, job);

	visit->has_changed = lua_source_file_has_changed(&visit->file);
}

static void free_visit(struct job *job)
{
	struct visit *visit = CONTAINER_OF(job, struct visit, job);

	lua_outline_free(visit->outline);
	free(visit->file.path);
	free(visit);
}

static struct visit *new_visit(struct lua_source_file file, const char *path,
			       void (*run)(struct job *))
{
	struct visit *visit = xzalloc(sizeof(*visit));

	visit->file = file;
	visit->file.path = xstrdup(path);
	job_init(&visit->job, JOB_DOMAIN_PROCESS(file.pid), run, free_visit);
	return visit;
}

static struct source *read_source(struct lua_sources *sources, const struct sample *sample,
				  const char *path)
{
	const struct lua_source_file file = { sources->pid,
					      .start_time_ns = sample->start_time_ns };
	struct visit *visit = new_visit(file, path, run_reading);
	AUTO(job_release) struct job *job = &visit->job;

	if (job_wait(job) < 0 || !visit->outline)
		return NULL;
	sources->bytes_read += (size_t)visit->file.identity.st_size;

	size_t bytes = sizeof(struct source) + strlen(visit->file.path) +
		       lua_outline_bytes(visit->outline);
	if (sources->bytes + bytes > MAX_BYTES || !memory_budget_allows(bytes))
		return NULL;
	sources->bytes += bytes;

	struct source *source = xmalloc(sizeof(*source));
	*source = (struct source){ visit->file, TAKE(visit->outline), sources->newest_sample_ns,
				   false };
	visit->file.path = NULL;
	return source;
}

/* A file that is changed may be loaded again, with another function in the lines of one. */
static bool is_current(struct source *source, uint64_t time_ns)
{
	if (!source->has_changed && source->checked_ns < time_ns) {
		struct visit *visit = new_visit(source->file, source->file.path, run_check);
		AUTO(job_release) struct job *job = &visit->job;

		source->checked_ns = clock_now_ns();
		source->has_changed = job_wait(job) < 0 || visit->has_changed;
	}
	return !source->has_changed;
}

void lua_sources_init(struct lua_sources *sources, pid_t pid)
{
	*sources = (struct lua_sources){ pid, .by_path = TABLE_OF(uint64_t, struct source *) };
}

size_t lua_sources_clear(struct lua_sources *sources)
{
	size_t bytes = sources->bytes + table_memory_bytes(&sources->by_path);

	table_for_each(struct source *, source, &sources->by_path) {
		if (!*source)
			continue;
		lua_outline_free((*source)->outline);
		free((*source)->file.path);
		free(*source);
	}
	table_done(&sources->by_path);
	sources->bytes = sources->bytes_read = 0;
	return bytes;
}

const char *lua_sources_name(struct lua_sources *sources, const struct sample *sample,
			     const char *path, struct lua_signature signature)
{
	uint64_t key = hash_bytes(path, strlen(path));
	struct source **source = table_find(&sources->by_path, &key);

	/* A failure is kept too, so that a function has one name in all samples. */
	if (!source && sources->by_path.count < MAX_FILES && sources->bytes_read < MAX_BYTES_READ) {
		source = table_insert(&sources->by_path, &key, NULL);
		*source = read_source(sources, sample, path);
	}
	return source && *source && is_current(*source, sources->newest_sample_ns)
		       ? lua_outline_find((*source)->outline, signature)
		       : NULL;
}

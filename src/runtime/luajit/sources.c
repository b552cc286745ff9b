#include "runtime/luajit/sources.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/hash.h"
#include "base/memory_budget.h"
#include "base/threads/job.h"
#include "files/mapped_file.h"
#include "proc/in_root.h"

#define MAX_FILE_BYTES MIB
#define MAX_LINKS 16
/* For each process. */
#define MAX_FILES 4096
#define MAX_BYTES MIB
#define MAX_BYTES_READ (32 * MIB)

struct reading {
	struct job job;
	pid_t tid;
	uint64_t start_time_ns;
	char *path;

	size_t bytes_read;
	struct lua_outline *outline; /* or NULL */
};

static bool read_link(pid_t tid, const char *name, char target[PATH_MAX])
{
	AUTO(free) char *link = xasprintf("/proc/%d/%s", tid, name);
	ssize_t length = readlink(link, target, PATH_MAX - 1);

	target[MAX(length, 0)] = 0;
	return length > 0;
}

/* To free, or NULL. The kernel tells the working directory as we see it, and not the process. */
static char *absolute_path(pid_t tid, const char *path)
{
	char root[PATH_MAX], folder[PATH_MAX];

	if (path[0] == '/')
		return xstrdup(path);
	if (!read_link(tid, "root", root) || !read_link(tid, "cwd", folder) ||
	    strncmp(folder, root, strlen(root)) != 0)
		return NULL;
	return xasprintf("/%s/%s", folder + strlen(root), path);
}

static bool predates(const struct stat *st, uint64_t time_ns)
{
	return mapped_file_predates(
		(uint64_t)st->st_ctim.tv_sec * NS_PER_S + (uint64_t)st->st_ctim.tv_nsec, time_ns);
}

/* Of an absolute path. A link that was swapped since, as in a rollback, may lead to an old file. */
static bool links_predate(int root_fd, const char *path, uint64_t time_ns, int *links_left)
{
	for (const char *slash = path; slash; slash = strchr(slash + 1, '/')) {
		AUTO(free) char *folder = xasprintf("%.*s/", (int)(slash - path), path);
		AUTO(free) char *name = xasprintf("%.*s", (int)strcspn(slash + 1, "/"), slash + 1);
		AUTO(close) int folder_fd = in_root_find(root_fd, folder);
		char target[PATH_MAX];
		ssize_t length = readlinkat(folder_fd, name, target, sizeof(target) - 1);
		struct stat st;

		if (length <= 0)
			continue;
		target[length] = 0;

		AUTO(free) char *onward = xasprintf("%s%s", target[0] == '/' ? "" : folder, target);
		if (--*links_left < 0 || fstatat(folder_fd, name, &st, AT_SYMLINK_NOFOLLOW) < 0 ||
		    !predates(&st, time_ns) || !links_predate(root_fd, onward, time_ns, links_left))
			return false;
	}
	return true;
}

static int open_source(const struct reading *reading)
{
	AUTO(free) char *path = absolute_path(reading->tid, reading->path);
	AUTO(close) int root_fd = path ? in_root_open_root(reading->tid) : -1;
	AUTO(close) int path_fd = root_fd >= 0 ? in_root_find(root_fd, path) : -1;

	if (path_fd < 0 ||
	    !links_predate(root_fd, path, reading->start_time_ns, &(int){ MAX_LINKS }))
		return -1;
	return in_root_reopen(path_fd);
}

static void run_reading(struct job *job)
{
	struct reading *reading = CONTAINER_OF(job, struct reading, job);
	AUTO(close) int fd = open_source(reading);
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0 || (uint64_t)st.st_size > MAX_FILE_BYTES)
		return;

	size_t size = reading->bytes_read = (size_t)st.st_size;
	AUTO(free) char *text = xmalloc(size + 1);

	/* The time is taken afterwards, so that it covers a write in between. */
	if (read(fd, text, size) == (ssize_t)size && fstat(fd, &st) == 0 &&
	    predates(&st, reading->start_time_ns))
		reading->outline = lua_outline_new(cursor_over(text, size));
}

static void free_reading(struct job *job)
{
	struct reading *reading = CONTAINER_OF(job, struct reading, job);

	lua_outline_free(reading->outline);
	free(reading->path);
	free(reading);
}

static struct lua_outline *read_outline(struct lua_sources *sources, const struct sample *sample,
					const char *path)
{
	struct reading *reading = xmalloc(sizeof(*reading));

	*reading = (struct reading){ .tid = sources->pid,
				     .start_time_ns = sample->start_time_ns,
				     .path = xstrdup(path) };
	job_init(&reading->job, JOB_DOMAIN_PROCESS(sources->pid), run_reading, free_reading);

	AUTO(job_release) struct job *job = &reading->job;
	if (job_wait(job) < 0)
		return NULL;
	sources->bytes_read += reading->bytes_read;

	size_t bytes = reading->outline ? lua_outline_bytes(reading->outline) : 0;
	if (sources->bytes + bytes > MAX_BYTES || !memory_budget_allows(bytes))
		return NULL;
	sources->bytes += bytes;
	return TAKE(reading->outline);
}

void lua_sources_init(struct lua_sources *sources, pid_t pid)
{
	*sources = (struct lua_sources){ pid, .by_path = TABLE_OF(uint64_t, struct lua_outline *) };
}

size_t lua_sources_clear(struct lua_sources *sources)
{
	size_t bytes = sources->bytes + table_memory_bytes(&sources->by_path);

	table_for_each(struct lua_outline *, outline, &sources->by_path)
		lua_outline_free(*outline);
	table_done(&sources->by_path);
	lua_sources_init(sources, sources->pid);
	return bytes;
}

const char *lua_sources_name(struct lua_sources *sources, const struct sample *sample,
			     const char *path, struct lua_signature signature)
{
	uint64_t key = hash_bytes(path, strlen(path));
	struct lua_outline **outline = table_find(&sources->by_path, &key);

	/* A failure is kept too, so that a function has one name in all samples. */
	if (!outline && sources->by_path.count < MAX_FILES &&
	    sources->bytes_read < MAX_BYTES_READ) {
		outline = table_insert(&sources->by_path, &key, NULL);
		*outline = read_outline(sources, sample, path);
	}
	return outline && *outline ? lua_outline_find(*outline, signature) : NULL;
}

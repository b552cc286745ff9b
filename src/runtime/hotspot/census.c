#include "runtime/hotspot/census.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "base/threads/job.h"
#include "proc/maps.h"
#include "proc/procfs.h"

/* /proc/PID/task has two links, and one more for each thread. */
#define LINKS_OF_ONE_THREAD 3

/* What it has found so far may be read while it runs. */
struct search {
	struct job job;
	atomic_bool is_abandoned;
	atomic_size_t count, denied;
	pid_t pids[HOTSPOT_CENSUS_MAX];
};

bool hotspot_is_libjvm(const char *path)
{
	size_t len = maps_path_len(path), name_len = strlen("/" HOTSPOT_LIBRARY);

	return len >= name_len && memcmp(path + len - name_len, "/" HOTSPOT_LIBRARY, name_len) == 0;
}

static bool look_for_libjvm(void *context, const struct mapping_event *mapping)
{
	bool *found = context;

	*found = hotspot_is_libjvm(mapping->path);
	return !*found;
}

static bool is_jvm(pid_t pid)
{
	bool found = false;

	return maps_read(pid, look_for_libjvm, &found) >= 0 && found;
}

/* As any JVM has. */
static bool has_several_threads(pid_t pid)
{
	char path[32];
	struct stat st;

	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	return stat(path, &st) == 0 && st.st_nlink > LINKS_OF_ONE_THREAD;
}

static bool is_denied(pid_t pid)
{
	char path[32], first;

	snprintf(path, sizeof(path), "/proc/%d/exe", pid);
	return readlink(path, &first, 1) < 0 && errno == EACCES;
}

static void run_search(struct job *job)
{
	struct search *search = CONTAINER_OF(job, struct search, job);
	struct pid_list processes = { 0 };

	procfs_list_pids(&processes);
	vector_for_each(pid, &processes) {
		if (search->is_abandoned || search->count == HOTSPOT_CENSUS_MAX)
			break;
		if (!has_several_threads(*pid))
			continue;
		if (is_denied(*pid)) {
			search->denied++;
		} else if (is_jvm(*pid)) {
			search->pids[search->count] = *pid;
			search->count++;
		}
	}
	vector_done(&processes);
}

static void destroy_search(struct job *job)
{
	free(CONTAINER_OF(job, struct search, job));
}

struct hotspot_census hotspot_census_take(void)
{
	struct search *search = xzalloc(sizeof(*search));
	AUTO(job_release) struct job *job = &search->job;

	job_init(job, JOB_DOMAIN_NONE, run_search, destroy_search);

	struct hotspot_census census = { .is_partial = job_wait(job) < 0 };
	size_t count = search->count;

	search->is_abandoned = true;
	census.denied = search->denied;
	census.is_partial |= count == HOTSPOT_CENSUS_MAX;
	for (size_t i = 0; i < count; i++)
		vector_push(&census, search->pids[i]);
	return census;
}

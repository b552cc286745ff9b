#include "runtime/hotspot/census.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/threads/job.h"
#include "proc/maps.h"
#include "proc/procfs.h"
#include "runtime/runtime_kind.h"

/* /proc/PID/task has two links, and one more for each thread. */
#define LINKS_OF_ONE_THREAD 3

/* What it has found so far may be read while it runs. */
struct search {
	struct job job;
	atomic_bool is_abandoned;
	atomic_size_t count, denied;
	pid_t pids[HOTSPOT_CENSUS_MAX];
};

static bool look_for_libjvm(void *context, const struct mapping_event *mapping)
{
	bool *found = context;

	*found = runtime_kind_of_path(mapping->path) == RUNTIME_JVM;
	return !*found;
}

int hotspot_census_check(pid_t pid)
{
	bool found = false;
	int rc = maps_read(pid, look_for_libjvm, &found);

	return rc < 0 ? rc : found;
}

bool hotspot_census_may_be_jvm(pid_t pid)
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
	struct parentage_list processes = { 0 };

	procfs_list_processes(&processes);
	vector_for_each(process, &processes) {
		if (search->is_abandoned || search->count == HOTSPOT_CENSUS_MAX)
			break;
		if (!hotspot_census_may_be_jvm(process->pid))
			continue;
		if (is_denied(process->pid)) {
			search->denied++;
		} else if (hotspot_census_check(process->pid) == 1) {
			search->pids[search->count] = process->pid;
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

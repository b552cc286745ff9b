#include "recorder/sieve.h"

#include "capture/host/cgroup.h"
#include "event/sample.h"

void sieve_init(struct sieve *sieve, const struct capture_filter *filter)
{
	*sieve = (struct sieve){ .by_comm = filter->comm_glob_count > 0 };
	/* The capture has already refused globs that do not compile. */
	comm_glob_compile(filter->comm_globs, filter->comm_glob_count, &sieve->comm_globs, NULL);
	for (size_t i = 0; i < filter->cgroup_path_count; i++)
		vector_push(&sieve->cgroup_paths, xstrdup(filter->cgroup_paths[i]));
}

void sieve_done(struct sieve *sieve)
{
	vector_for_each(path, &sieve->cgroup_paths)
		free(*path);
	vector_done(&sieve->cgroup_paths);
}

/* By the sampler's own globs, with which a name that the kernel has cut short still matches. */
static bool has_wanted_comm(const struct sieve *sieve, pid_t pid)
{
	char comm[2 * COMM_SIZE];

	return procfs_read(pid, "comm", comm, sizeof(comm)) > 0 &&
	       comm_glob_matches(&sieve->comm_globs, comm);
}

void sieve_apply(const struct sieve *sieve, struct pid_list *pids)
{
	struct table in_cgroups = TABLE_OF(pid_t, char);
	size_t kept = 0;

	vector_for_each(path, &sieve->cgroup_paths)
		cgroup_add_processes(*path, &in_cgroups);
	vector_for_each(pid, pids) {
		if ((!sieve->cgroup_paths.count || table_find(&in_cgroups, pid)) &&
		    (!sieve->by_comm || has_wanted_comm(sieve, *pid)))
			pids->items[kept++] = *pid;
	}
	pids->count = kept;
	table_done(&in_cgroups);
}

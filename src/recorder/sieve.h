/*
 * Which processes pass the sampler's filters on names and cgroups now. It has copies of the
 * filters, so a job that is left behind may keep one.
 */
#pragma once

#include "capture/bpf/comm_glob.h"
#include "capture/options.h"
#include "proc/procfs.h"

struct sieve {
	VECTOR(char *) cgroup_paths;
	struct glob_set comm_globs;
	bool by_comm;
};

void sieve_init(struct sieve *sieve, const struct capture_filter *filter);
void sieve_done(struct sieve *sieve);

/* Drops those that do not pass. */
void sieve_apply(const struct sieve *sieve, struct pid_list *pids);

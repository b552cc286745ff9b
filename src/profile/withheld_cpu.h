/*
 * CPU time that was wanted during a run and not given: by the quotas of cgroups, or by the
 * hypervisor. It is plain data that starts zeroed, and owns its strings. NULL means unknown. Names
 * come from other processes, and may hold any byte.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vector.h"

#define WITHHELD_MAX_CGROUPS 100

/* A cgroup whose own quota has held back processes, of which some were sampled. */
struct over_quota {
	char *cgroup, *unit;
	char *container, *container_name; /* if it is one's, or lies in one */
	char *pod_namespace, *pod; /* the same, or if it is a pod's */
	VECTOR(char *) containers_below; /* some that were sampled, by name or else by id */
	uint64_t over_quota_ns; /* summed over the CPUs */
	uint64_t periods, periods_over_quota;
	double quota_cpus; /* or 0 */
};

struct withheld_cpu {
	bool knows_quotas;
	VECTOR(struct over_quota) over_quota; /* the longest first */
	uint64_t over_quota_left_out;
	uint64_t steal_ns, host_cpu_ns; /* of all CPUs; the second is 0 if they are not known */
};

struct withheld_cpu withheld_cpu_copy(const struct withheld_cpu *from);
void withheld_cpu_done(struct withheld_cpu *withheld);

/* What the capture needs to know of cgroups, v1 or v2, as they are mounted for us. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/table.h"
#include "bpf/records.h"

/* path is a cgroup's directory, or its name as /proc/PID/cgroup gives it. */
int cgroup_resolve(const char *path, struct cgroup_filter *out, struct error *err);

/* Adds those in that cgroup and below it to a table whose keys are pids. */
void cgroup_add_processes(const char *path, struct table *pids);

/* The tightest limit on our own memory, or UINT64_MAX. */
uint64_t cgroup_own_memory_limit(void);

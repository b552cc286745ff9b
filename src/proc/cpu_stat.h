/* What a cgroup's directory, v1 or v2, says of its CPU quota. */
#pragma once

#include <stdint.h>

/* Of the cgroup's own quota: what that of an ancestor costs it is counted there. */
struct cpu_stat {
	uint64_t periods; /* in which it had work */
	uint64_t throttled_periods;
	uint64_t throttled_ns; /* summed over the CPUs, as each is let go again */
};

/* Of the text of cpu.stat. What it lacks is 0. */
struct cpu_stat cpu_stat_parse(const char *text);

/* Returns 0 or -errno. */
int cpu_stat_read(const char *directory, struct cpu_stat *out);

/* Adds to sum what has come between the two. */
void cpu_stat_add_growth(struct cpu_stat *sum, struct cpu_stat before, struct cpu_stat now);

/* In CPUs; 0 if it has none. */
double cpu_stat_read_quota(const char *directory);

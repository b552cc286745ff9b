/* Finds the JVMs that are running, by the libjvm.so among their mappings. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#define HOTSPOT_CENSUS_MAX 4096

struct hotspot_census {
	pid_t *items; /* as in VECTOR() */
	size_t count, capacity;
	size_t denied; /* processes that we may not look at */
	bool is_partial; /* there were too many, or the search did not end in time */
};

/* Whether it has several threads, as any JVM does. Cheap, and never blocks. */
bool hotspot_census_may_be_jvm(pid_t pid);

/* 1 for a JVM, 0 for another process, or -errno. Blocks: call it from a job. */
int hotspot_census_check(pid_t pid);

/* Of all that /proc shows. Waits up to a job's deadline. The caller calls vector_done(). */
struct hotspot_census hotspot_census_take(void);

/* Finds the JVMs that are running, by the libjvm.so among their mappings. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#define HOTSPOT_LIBRARY "libjvm.so"
#define HOTSPOT_CENSUS_MAX 4096

struct hotspot_census {
	pid_t *items; /* as in VECTOR() */
	size_t count, capacity;
	size_t denied; /* processes that we may not look at */
	bool is_partial; /* there were too many, or the search did not end in time */
};

bool hotspot_is_libjvm(const char *path);

/* Of all that /proc shows. Waits up to a job's deadline. The caller calls vector_done(). */
struct hotspot_census hotspot_census_take(void);

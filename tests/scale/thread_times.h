/* The CPU time of each thread of this process, but the calling one. */
#pragma once

#include <stdint.h>

#include "base/table.h"

/* A table from tid to nanoseconds. */
struct table thread_times_read(void);

struct busiest_thread {
	char name[16];
	uint64_t ns;
};

/* Since an earlier reading. */
struct busiest_thread thread_times_busiest(const struct table *earlier);

/*
 * Has an isolated CPU sampled once a chosen process runs there. Nothing of ours may run on it to
 * find that out, so a job looks in /proc, about twice a second. It belongs to one thread at a time.
 */
#pragma once

#include "capture/capture.h"
#include "proc/procfs.h"

struct isolation {
	struct capture *capture;
	const struct capture_filter *filter;
	struct job *look; /* under way, or NULL */
	struct pid_list processes; /* as of the last look */
	uint64_t rest_ns;
	uint64_t due_ns; /* of the next isolation_check() */
};

/* Before sampling starts: takes a first look, and says which CPUs are left alone. */
void isolation_init(struct isolation *isolation, struct capture *capture,
		    const struct capture_filter *filter);
void isolation_done(struct isolation *isolation);

/* Never blocks. */
void isolation_check(struct isolation *isolation);

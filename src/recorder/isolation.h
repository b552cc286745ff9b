/*
 * Has an isolated CPU sampled once a chosen process runs there. Nothing of ours may run on it to
 * find that out, so a job looks in /proc, about once a second. It belongs to one thread at a time.
 */
#pragma once

#include "capture/capture.h"

struct isolation {
	struct capture *capture;
	const struct capture_filter *filter;
	struct job *look; /* under way, or NULL */
	uint64_t next_look_ns;
};

/* Before sampling starts: takes a first look, and says which CPUs are left alone. */
void isolation_init(struct isolation *isolation, struct capture *capture,
		    const struct capture_filter *filter);
void isolation_done(struct isolation *isolation);

/* Never blocks. */
void isolation_check(struct isolation *isolation);

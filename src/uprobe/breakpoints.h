/* The uprobes of one file in one process. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/vector.h"
#include "capture/capture.h"

struct site {
	uint64_t file_offset;
	unsigned int kind; /* which of the programs it runs */
};

struct site_list {
	struct site *items; /* as in VECTOR() */
	size_t count, capacity;
};

struct breakpoints {
	VECTOR(int) fds; /* the kernel takes tens of milliseconds to close each */
	int watch_fd; /* hangs up when they lapse */
	void *watch_page; /* without which a perf event cannot be polled */
};

/*
 * Places all, in their order, or none. Waits for a job. Returns 0 or -errno: -ESRCH if the process
 * is gone.
 */
int breakpoints_place(struct breakpoints *out, pid_t pid, int file_fd,
		      const struct site_list *sites, struct probe_programs programs);

struct breakpoints_list {
	struct breakpoints *items; /* as in VECTOR() */
	size_t count, capacity;
};

/* Removing is mostly waiting, so several go side by side. */
#define BREAKPOINTS_REMOVED_AT_ONCE 16

/* Leaves the list empty. */
void breakpoints_remove_all(struct breakpoints_list *list);

/* They hang on one thread, which may end before its process does, as at another's exec. */
bool breakpoints_have_lapsed(const struct breakpoints *breakpoints);

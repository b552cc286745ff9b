/* One uprobe in one process. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct breakpoint {
	int fd;
	void *page; /* of its perf event, which cannot be polled without one */
};

/* Borrows both descriptors. Waits for a job. Returns 0 or -errno: -ESRCH if the process is gone. */
int breakpoint_place(struct breakpoint *out, pid_t pid, int file_fd, uint64_t file_offset,
		     int program_fd);
void breakpoint_remove(struct breakpoint *breakpoint);

/* It hangs on one thread, which may end before its process does, as at another's exec. */
bool breakpoint_has_lapsed(const struct breakpoint *breakpoint);

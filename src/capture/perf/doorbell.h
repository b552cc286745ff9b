/*
 * Wakes the reader at each new executable mapping on one CPU. It is a second `dummy` event whose
 * ring is never read, because a ring's watermark is fixed for good but a ring can be paused.
 */
#pragma once

#include <stdbool.h>

struct doorbell {
	int fd;
	void *ring; /* NULL while closed */
};

/*
 * The kernel writes to the youngest event first, so open it before the ring that it announces.
 * Returns 0 or -errno.
 */
int doorbell_open(struct doorbell *doorbell, int cpu, int epoll_fd);
void doorbell_close(struct doorbell *doorbell);

void doorbell_set_muted(const struct doorbell *doorbell, bool is_muted);

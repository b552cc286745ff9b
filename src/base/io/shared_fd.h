/*
 * A descriptor on a foreign filesystem, counted by reference so that nobody closes it under a job
 * that was left behind. A job closes it too, since even close() can wait for a server.
 */
#pragma once

#include <stdint.h>

#include "base/cleanup.h"

struct shared_fd;

/* Takes fd. */
struct shared_fd *shared_fd_new(int fd, uint64_t device);
int shared_fd_number(const struct shared_fd *shared);

/* Both take NULL, and never block. */
struct shared_fd *shared_fd_hold(struct shared_fd *shared);
void shared_fd_release(struct shared_fd *shared);
DEFINE_AUTO(struct shared_fd *, shared_fd_release)

/*
 * Write leases (fcntl's F_SETLEASE). Any open of a leased file but O_PATH, even a non-blocking one,
 * makes the kernel send its holder SIGIO, which kills by default. No flag avoids that and no system
 * call shows another's lease, so we look into the kernel just before each open.
 *
 * Once a file is open, the kernel grants no write lease on it. That leaves a lease that is taken
 * between the look and the open. Any thread may call these.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/*
 * Gives it bpf/leases.h's program, of which it keeps a descriptor for good. Until then it reads
 * /proc/locks, which waits for an RCU grace period, holds up the host's lockers meanwhile, and
 * hides the holders outside our PID namespace.
 */
void lease_use_program(int program_fd);

/* Whether the file, held as O_PATH and with that inode number, has a write lease. */
bool lease_forbids_reading(int path_fd, uint64_t inode);

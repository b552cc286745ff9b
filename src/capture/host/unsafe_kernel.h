/*
 * The kernels on which reading user memory from a perf interrupt can deadlock the host.
 *
 * With hardened usercopy, the read takes the lock of the vmalloc areas, which the interrupted
 * code may hold. That began in 5.19, and commit d319f344561d ended it in 6.1.36, 6.3.10 and 6.4.
 * No probe can show it safely, so this goes by version.
 */
#pragma once

#include <stdbool.h>

/* As `uname -r` and `uname -v` give them. */
bool kernel_is_unsafe_for_user_reads(const char *release, const char *version);

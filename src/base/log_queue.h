/*
 * Keeps a server going while its stderr is blocked, as when a log collector has hung. A thread of
 * its own writes the lines; those that find no room meanwhile are counted, and it says so later.
 * There is one queue in the process, which lasts until the end. Any thread may add to it.
 */
#pragma once

#include <stdbool.h>

/* Returns 0 or -errno. */
int log_queue_start(void);

/* False if it was never started. Unless stderr is held up, the line is written on return. */
bool log_queue_add(const char *line);

/* Waits a moment for the lines that are left. */
void log_queue_flush(void);

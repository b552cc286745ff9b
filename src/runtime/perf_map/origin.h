/* What /proc tells of how a process writes its perf map. Call it from a job. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>
#include <sys/types.h>

/*
 * Whether the process has written the whole file: it has it open, not for appending, and has come
 * as far as its end. name is the file's own, without its folder.
 */
bool perf_map_is_all_written_by(pid_t pid, const char *name, const struct stat *file);

/*
 * Opens a file that a process says it has loaded. A chunk can be given any name, so the file counts
 * only if the process could read it too, and if it is as it was when the program started.
 * These may block: call them from a job.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/types.h>

struct lua_source_file {
	pid_t pid;
	uint64_t start_time_ns; /* of the process */
	uint64_t program_start_ns; /* once it has been read; earlier, for a forked worker */
	char *path; /* from malloc(); opening makes it absolute */
	struct stat identity; /* once it has been read */
};

/* To free, with identity.st_size bytes; or NULL. */
char *lua_source_file_read(struct lua_source_file *file);

/* Whether the process would now find other text there. Not once it has ended. */
bool lua_source_file_has_changed(const struct lua_source_file *file);

/*
 * Finds a file as one process sees it. An absolute path is resolved in its root. A bare name, such
 * as libc or libc.so.6, is sought among its mappings, and then in the usual folders of that root,
 * since it may be yet to be loaded. The process is not trusted, so a job does the work.
 */
#pragma once

#include <sys/types.h>

#include "base/io/foreign_file.h"

struct found_file {
	struct foreign_file *contents;
	int fd;
	uint64_t address, file_offset; /* of its first mapping of code; 0 if it has none */
};

struct found_files {
	struct found_file *items; /* as in VECTOR() */
	size_t count, capacity;
};

/* To free. Whoever types a relative path means it from where they stand. */
char *file_search_absolute(const char *path, size_t len);

/* Whether `wanted` means the file with that path. */
bool file_search_matches(const char *wanted, const char *path);

/*
 * Adds to out. NULL wants all that the process has mapped; first_folder may be NULL. Returns
 * -ENOENT if there is no such ELF file, or -ETIMEDOUT.
 */
int file_search(pid_t pid, const char *wanted, const char *first_folder, struct found_files *out);
void found_files_done(struct found_files *found);

/*
 * Finds and opens the very file behind a mapping, and no other. The path may by now be another
 * file's, the inode number too, and the process may be gone. Blocks: call it from a job.
 */
#pragma once

#include <limits.h>

#include "event/event.h"
#include "proc/root.h"

/* How far a filesystem's device and inode numbers can be believed. */
enum filesystem_kind {
	FILESYSTEM_LOCAL, /* they identify a file while it is held, and fstat() never waits */
	FILESYSTEM_LAYERED, /* files share them, and stat() has others than the mapping */
	FILESYSTEM_OTHER,
};

/* The mapping was there at time_ns. Returns a descriptor for reading, or -errno. */
int mapped_file_open(pid_t pid, const struct mapping_event *mapping, uint64_t time_ns,
		     enum filesystem_kind *kind);

/* The same for a process that is gone, by the path within what was its root. */
int mapped_file_open_in_root(int root_fd, const struct mapping_event *mapping, uint64_t time_ns,
			     enum filesystem_kind *kind);

/* Whether that would succeed. Unlike the others it makes a job of its own, and waits for it. */
bool mapped_file_is_in_root(struct root *root, const struct mapping_event *mapping,
			    uint64_t time_ns);

/* The program that a thread runs by now, whichever that is. */
int mapped_file_open_executable(pid_t tid);

/* The same, for which it makes up a mapping without a range. That refers to path. */
int mapped_file_open_program(pid_t tid, struct mapping_event *mapping, char path[PATH_MAX],
			     enum filesystem_kind *kind);

/* Whether a file with this ctime has surely been as it is since before that monotonic time. */
bool mapped_file_predates(uint64_t ctime_ns, uint64_t time_ns);

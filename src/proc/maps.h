/* Reads /proc/PID/maps, whose paths the process chooses. */
#pragma once

#include "event/event.h"

/* Parses a line without its newline. out->path points into it. False if it is malformed. */
bool maps_parse_line(const char *line, struct mapping_event *out, bool *is_code);

/*
 * Calls visit for each executable mapping, until it returns false. Waits for the process's memory
 * lock, so call it from a job.
 */
int maps_read(pid_t pid, bool (*visit)(void *context, const struct mapping_event *mapping),
	      void *context);

/* The same with those that are not executable too. */
int maps_read_all(pid_t pid,
		  bool (*visit)(void *context, const struct mapping_event *mapping, bool is_code),
		  void *context);

/* The length of a mapping's path without the " (deleted)" that the kernel may have added. */
size_t maps_path_len(const char *path);

/* Whether the path could be a file's. The kernel has names of its own for other memory. */
bool maps_path_is_file(const char *path);

/* Whether it is of the kinds of memory that JITs keep their code in. */
bool maps_path_is_generated(const char *path);

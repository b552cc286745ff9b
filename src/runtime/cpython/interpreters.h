/*
 * Finds the CPython interpreters among the files that processes map, and tells the sampler.
 *
 * It watches the file store, so a file is examined by the job that opens it, long before its
 * samples are unwound, and the verdict is remembered. An interpreter is told again whenever it
 * is mapped, so the sampler is free to forget it. Any thread may call these.
 */
#pragma once

#include "capture/python_file.h"
#include "process/process.h"

struct python_interpreters;

/* Is called from jobs, one at a time. */
struct python_listener {
	void (*found)(void *context, const struct python_file *file); /* may be NULL */
	void *context;
};

struct python_interpreters *python_interpreters_new(struct file_store *store,
						    struct python_listener listener);

/* The listener is not called after this. */
void python_interpreters_free(struct python_interpreters *interpreters);

/* Waits for what the latest mapping of a libpython has started, up to a job's deadline. */
void python_interpreters_wait(struct python_interpreters *interpreters);

/* The version of the process's interpreter, to free, or NULL. Only for the unwinding thread. */
char *python_interpreters_version(struct python_interpreters *interpreters,
				  const struct process *process);

/*
 * The files by which the samplers know an interpreter's processes. It tells them to the source, and
 * keeps them for the walks from outside. A file is told again whenever it is mapped, so the
 * samplers are free to forget it. Any thread may call these.
 */
#pragma once

#include "capture/outside/copy.h"
#include "runtime/runtime.h"

struct script_files;

struct script_files *script_files_new(struct event_source source);
/* Releases it. The source is not called after this. */
void script_files_close(struct script_files *files);

/* Counted by reference, since a job may be left behind. */
struct script_files *script_files_hold(struct script_files *files);
void script_files_release(struct script_files *files);

/* The thread has mapped the build. For a library, this starts to add the thread's program too. */
void script_files_add(struct script_files *files, const struct runtime_build *build,
		      uint64_t sampler, pid_t tid);

/* Waits for the programs that are being added, up to a job's deadline or limit_ns. */
void script_files_wait(struct script_files *files, uint64_t limit_ns);

bool script_files_find(struct script_files *files, const struct script_file_key *key,
		       struct script_file *out);

/* For the processes of that program. */
struct outside_walker script_files_walker(struct script_files *files,
					  const struct script_file_key *key);

/*
 * The source files of one program, which give its functions their names. A file is read once,
 * and counts until it is seen to have changed.
 * Paths and contents are untrusted. It belongs to the thread that walks the process.
 */
#pragma once

#include "base/table.h"
#include "event/sample.h"
#include "runtime/luajit/outline.h"

struct lua_sources {
	pid_t pid;
	struct table by_path; /* its hash, to a struct source * or NULL */
	size_t bytes, bytes_read;
	uint64_t newest_sample_ns; /* of the batch, set by the owner; a file is checked after it */
};

void lua_sources_init(struct lua_sources *sources, pid_t pid);

/* Returns how much it has freed. It can be used again. */
size_t lua_sources_clear(struct lua_sources *sources);

/* NULL unless that file has a definition that agrees. It may wait for a job. */
const char *lua_sources_name(struct lua_sources *sources, const struct sample *sample,
			     const char *path, struct lua_signature signature);

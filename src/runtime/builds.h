/*
 * Finds the runtimes among the files that processes map. This is the one way in which a runtime is
 * recognised, so neither a file's name nor its symbols need be the usual ones.
 *
 * It watches the file store, so a file is probed by the job that opens it, long before its samples
 * are unwound, and the answer is remembered. Any thread may call these.
 */
#pragma once

#include "files/file_claim.h"
#include "files/file_store.h"
#include "runtime/runtime.h"

/* The code of a runtime takes at least this much of a process. */
#define RUNTIME_MIN_CODE_BYTES (256 * KIB)

struct runtime_builds;

/* Hears of each mapping of a build that has no obstacle. It is called from jobs, one at a time. */
struct build_listener {
	void (*mapped)(void *context, const struct runtime_build *build,
		       const struct mapped_by *by);
	void *context;
};

/* table ends in NULL, and lasts for ever. */
struct runtime_builds *runtime_builds_new(const struct runtime *const *table,
					  struct file_store *store, struct build_listener listener);

/* The listener is not called after this. */
void runtime_builds_free(struct runtime_builds *builds);

/* -ENOENT if the file holds none. -EAGAIN if it has not been opened or probed yet. */
int runtime_builds_find(struct runtime_builds *builds, const struct file_claim *claim,
			struct runtime_build *out);

/* Of a build's obstacle, once for each version. */
void runtime_builds_warn(struct runtime_builds *builds, const struct runtime_build *build,
			 const char *path);

/*
 * Downloads one debug file into the cache. Servers are untrusted: a file gets its name only once
 * it is whole and has the build id that was asked for. Any thread may call; a fetch blocks.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/vector.h"

struct debuginfod_server {
	char *url, *shown;
	bool needs_signature; /* which we cannot check, so it is not asked */
	atomic_bool was_announced;
};

struct debuginfod_settings {
	VECTOR(struct debuginfod_server) servers;
	char *cache;
	uint64_t max_bytes, max_time_ns; /* of one file from one server */
	uint64_t timeout_ns; /* for each 100 KiB of it */
};

/* From elfutils' variables. out starts zeroed, and has no servers unless DEBUGINFOD_URLS has. */
int debuginfod_settings_read(struct debuginfod_settings *out, struct error *err);
void debuginfod_settings_done(struct debuginfod_settings *settings);

/* Returns 0, or -ENODATA if no server has the file, which is routine and leaves err alone. */
int debuginfod_fetch(const struct debuginfod_settings *settings, const char *build_id,
		     const atomic_bool *cancel, struct error *err);

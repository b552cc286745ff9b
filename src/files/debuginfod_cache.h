/*
 * The cache of downloaded debug files, which is shared with gdb, perf and all other users of
 * elfutils' client: BUILD_ID/debuginfo, which is empty if no server had the file.
 * These functions block on the cache's filesystem.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/* By the environment. To free; NULL if that gives no hint. */
char *debuginfod_cache_folder(void);

char *debuginfod_cache_path(const char *folder, const char *build_id); /* to free */

/* Whether all servers have denied having the file, not long ago. */
bool debuginfod_cache_is_known_miss(const char *folder, const char *build_id);

/* Creates the folders for the file. */
int debuginfod_cache_prepare(const char *folder, const char *build_id, struct error *err);

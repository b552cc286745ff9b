/*
 * Keeps debuginfod's cache within bounds. It may belong to a user, so no link in it is followed,
 * and only files in the folders of build ids are removed. These functions block on its filesystem.
 */
#pragma once

#include <stdint.h>

/* As elfutils' client does, and by its settings: each day, what was not read for a week. */
void debuginfod_prune_unused(const char *cache);

/* Notes a download as ours, and removes the least recently used of our others past max_bytes. */
void debuginfod_prune_own(const char *cache, const char *new_build_id, uint64_t max_bytes);

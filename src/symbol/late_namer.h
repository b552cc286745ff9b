/*
 * Names the native frames of saved profiles, and adds their inlined calls and lines.
 *
 * A profile that hostprof recorded has each frame's build id, and its address among the file's own.
 * So the debug file alone can answer, through the same symbolizer as in a recording. Other tools'
 * addresses can be turned into the file's only with the binary's segments, and are left alone.
 * Profiles are untrusted. Several threads may apply one namer.
 */
#pragma once

#include "files/debug_search.h"
#include "symbol/symbolizer.h"

struct late_namer;

/* Borrows the folders. It asks debuginfod if that has been started. */
struct late_namer *late_namer_new(struct debug_folders folders, struct source_detail detail);
void late_namer_free(struct late_namer *namer);

/* Replaces the profile by one with the same counts, labels and times, unless nothing changes. */
void late_namer_apply(struct late_namer *namer, struct profile **profile, bool drops_addresses);

/* Tells the user what has stayed unnamed, and why. */
void late_namer_log_gaps(const struct late_namer *namer);

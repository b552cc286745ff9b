/* A perf map of a live JVM's generated code, for the tools that cannot read a JVM themselves. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/memory_stream.h"

/*
 * Appends a line "START SIZE name" for each method and stub that the JVM has just now, and counts
 * them in *lines. Returns -ESRCH if the process has gone. Blocks.
 */
int hotspot_map_make(pid_t pid, struct bytes *text, size_t *lines, struct error *err);

/*
 * Reads the .cpuprofile of Node, Deno and Chrome: JSON with a call tree, and for each sample its
 * node and its time. Every byte is untrusted. Each sample counts once.
 */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

#define CPUPROFILE_MAX_BYTES (256 * MIB) /* it is held in memory whole */

/* Reads UTF-8 into an empty profile. Returns -ENODATA if it has no samples. */
int cpuprofile_read(const char *text, size_t len, struct profile *into, struct error *err);

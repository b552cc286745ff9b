/*
 * The Firefox Profiler's processed format, in version 47, which it upgrades itself and which
 * Perfetto reads with its markers. speedscope reads neither form, but finds its own keys in the
 * same object, and the others pass over those.
 */
#pragma once

#include <stdio.h>

#include "profile/profile.h"

void firefox_write(const struct profile *profile, FILE *out);

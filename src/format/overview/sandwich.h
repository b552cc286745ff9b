/* The profile's focus between its callers and its callees, each merged over all stacks. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"

void sandwich_write(const struct profile *profile, FILE *out);

/* One screen for a person: the heaviest apps or processes, and under each its hottest functions. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"

void overview_write(const struct profile *profile, FILE *out);

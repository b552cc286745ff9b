/* The top functions by self and total time, as text. For a diff, what changed most. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"

void table_format_write(const struct profile *profile, FILE *out);

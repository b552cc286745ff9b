/* A row for each function, for a spreadsheet or a script. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"

void csv_write(const struct profile *profile, FILE *out);

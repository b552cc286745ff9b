/* A flame graph as a picture: no scripts, so it shows wherever an image does. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"

void svg_write(const struct profile *profile, FILE *out);

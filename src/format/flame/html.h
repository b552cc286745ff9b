/* A flame graph as one web page that needs no network. The page's sources are in page/. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"

void html_write(const struct profile *profile, FILE *out);

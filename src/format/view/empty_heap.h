/* A heap in which all was freed has stacks, but nothing to draw. That is no lack of data. */
#pragma once

#include "profile/profile.h"

/* Says so, and how to see what was allocated. NULL for any other profile. The caller frees it. */
char *empty_heap_explain(const struct profile *profile);

/* Finds the inputs that stand for another, as the link in the agent's folder does. */
#pragma once

#include "store/sources.h"

/* The other path that paths[index] is a link to, or, if it is a latest.*, a copy of. Or NULL. */
const char *repeats_original_of(const char *const *paths, size_t count, size_t index);

/* Of a folder's file that is there again, by another path or as a copy, only one stays. */
void repeats_drop(struct sources *sources);

/* Finds the inputs that stand for another, as the link in the agent's folder does. */
#pragma once

#include <stddef.h>

/* The other path that paths[index] is a link to, or, if it is a latest.*, a copy of. Or NULL. */
const char *repeated_input_of(const char *const *paths, size_t count, size_t index);

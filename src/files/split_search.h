/* Finds a binary's .dwp and .dwo files in the places of its debug file, and warns if it cannot. */
#pragma once

#include "binary/split_finder.h"
#include "files/debug_search.h"

/* For the binary at path, as the processes in root see it. Borrows policy. root may be NULL. */
struct split_finder *split_search_new(const struct debug_policy *policy, const char *path,
				      struct root *root);

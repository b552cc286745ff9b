/*
 * Foresees the files that a command will map, so that its very first allocation is seen. What this
 * misses gets its breakpoints some milliseconds after it is mapped.
 */
#pragma once

#include "uprobe/file_search.h"

/* pid is the process that is about to run it. Returns as file_search() does. */
int command_files_find(pid_t pid, const char *command, struct found_files *out);

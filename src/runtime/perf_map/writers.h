/* Runtimes whose code is named only by the perf map that they can be told to write. */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime node_runtime, dotnet_runtime;

/* Whether the file is the program or library of one of them. */
bool perf_map_is_writer(const char *path);

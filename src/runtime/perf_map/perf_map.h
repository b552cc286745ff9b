/* Names frames from the perf maps of all processes, and keeps those within a limit on memory. */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime perf_map_runtime;

/* Runtimes that are known only by their files, and name their code in a perf map if asked to. */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime dotnet_runtime;

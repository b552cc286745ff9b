/*
 * .NET's CoreCLR. Its frames are on the machine stack and its code never moves, so it needs no walk
 * in BPF: functions, unwind codes and names are all read from the live process.
 */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime dotnet_runtime;

/*
 * Names frames from the perf maps of all processes. It follows each program, from a fork or exec
 * to an exec or exit, so that its map is opened while it lives and serves only its own samples.
 * That has to run ahead of the process table, and so has a table of its own.
 */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime perf_map_runtime;

/*
 * V8, as Node has it. Its frames are on the machine stack, but the functions that they point to are
 * moved by the collector. So the sampler notes which function each frame is of, and the walk reads
 * the names from the live process, where it believes only a function with the numbers that were
 * noted.
 */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime v8_runtime;

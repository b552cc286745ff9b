/* LuaJIT 2.1 and OpenResty's fork of it. Its frames are on the heap: see runtime/script. */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime luajit_runtime;

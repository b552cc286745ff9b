/* CPython 3.9 to 3.15. Its frames are on the heap: see runtime/script/script.h. */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime cpython_runtime;

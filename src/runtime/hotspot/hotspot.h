/* The HotSpot JVM, 8 to 25. Its frames are on the machine stack, and are named from its memory. */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime hotspot_runtime;

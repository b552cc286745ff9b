/* PHP 7.4 to 8.5, unless it is thread-safe. Its frames are on the heap: see runtime/script. */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime php_runtime;

/* CRuby 3.1 to 4.0. Its frames are on the heap: see runtime/script/script.h. */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime ruby_runtime;

/* Perl 5.32 to 5.44, with or without threads. Its frames are on the heap: see runtime/script. */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime perl_runtime;

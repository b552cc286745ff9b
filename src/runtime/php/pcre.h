/* Unwinds through the code that PCRE makes of PHP's regular expressions, on x86-64. */
#pragma once

#include "unwind/runtime_stepper.h"

enum runtime_outcome php_pcre_step(struct runtime_step *step);

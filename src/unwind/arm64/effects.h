/* What arm64 instructions do to the registers and the stack, but for calls, jumps and returns. */
#pragma once

#include "unwind/arm64/code.h"
#include "unwind/trace/values.h"

void arm64_apply(struct trace_values *values, uint32_t bits);

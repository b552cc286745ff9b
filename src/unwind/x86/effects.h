/* What x86 instructions do to the registers and the stack, but for calls, jumps and returns. */
#pragma once

#include "unwind/trace/values.h"
#include "unwind/x86/decode.h"

/* The operand that ModRM gives, in a register or in memory. */
struct value x86_operand(const struct trace_values *values,
			 const struct x86_instruction *instruction, int word_size);

struct value x86_pop(struct trace_values *values, int word_size);

void x86_apply(struct trace_values *values, const struct x86_instruction *instruction,
	       int word_size);

/*
 * What x86 instructions do to the stack and frame pointers, in terms of the values that the two
 * had where a trace began. Other registers are not followed.
 */
#pragma once

#include "unwind/x86/decode.h"

struct x86_place {
	enum {
		X86_PLACE_UNKNOWN,
		X86_PLACE_FIRST_SP,
		X86_PLACE_FIRST_BP,
	} base;
	int64_t offset;
};

struct x86_frame {
	struct x86_place sp, bp;
	struct x86_place bp_loaded_from; /* if that slot is older than the trace */
	struct {
		struct x86_place slot, value, loaded_from;
	} saved_bp; /* the outermost copy that the trace has put on the stack */
};

#define X86_FRAME_INIT \
	((struct x86_frame){ .sp.base = X86_PLACE_FIRST_SP, .bp.base = X86_PLACE_FIRST_BP })

/* Calls and returns are left to the caller. */
void x86_frame_apply(struct x86_frame *frame, const struct x86_instruction *instruction,
		     int word_size);

/* Takes the stale return addresses out of what the walk has found on an Erlang stack. */
#pragma once

#include "runtime/beam/layout.h"
#include "unwind/unwinder.h"

/* The key of a code has its top bit set, or is 0. */
static inline bool beam_is_note(const struct script_frame *frame, enum beam_note note)
{
	return frame->position == note && (int64_t)frame->code_key > 0;
}

static inline bool beam_is_jit_frame(const struct user_frame *frame)
{
	return frame->is_vague && frame->code.kind == CODE_ANONYMOUS;
}

/*
 * The number of the word at the stack's top, as the frames have it, or 0. in_register is what the
 * JIT has in the register that may hold it. The JIT's native frame has the result as its detail.
 */
uint32_t beam_stack_top(const struct script_stack *notes, uint64_t in_register);

/* A script_runtime's sift. */
bool beam_stack_sift(void *shared, const struct sample *sample, struct user_stack_trace *native,
		     struct script_frame *frames, size_t *count);

/*
 * Callers that a frame without CFI might have. Each function fills one in and changes nothing else,
 * so that they can be weighed. A caller counts only if it lies up the stack, just after a call.
 */
#pragma once

#include "unwind/stack_state.h"

struct caller {
	struct registers registers;
	struct position position;
	bool sp_is_bound;
};

bool caller_by_frame_pointer(struct stack_walk *state, struct caller *caller);
bool caller_by_link_register(struct stack_walk *state, struct caller *caller);

/* Whose return address is that many words above sp. */
bool caller_by_slot(struct stack_walk *state, size_t index, struct caller *caller);

/* rule must not be the cache's own, since checking a guess may evict that. */
bool caller_by_trace(struct stack_walk *state, const struct traced_rule *rule,
		     struct caller *caller);

/* Whether the link register is known to hold a return address that the frame record lacks. */
bool caller_has_unrecorded_link(struct stack_walk *state);

/* Moves the walk there, and returns true. */
bool caller_take(struct stack_walk *state, const struct caller *caller);

/*
 * Tells where the stack of a fiber or a coroutine begins. No call leads to its first function, so
 * each library plants something else for a return address, or calls it from a stub without a frame.
 */
#pragma once

#include "unwind/stack_state.h"

/* For the registers that a rule has given, if their pc is not in code. */
bool fiber_has_no_caller(const struct stack_walk *state, const struct registers *caller);

/* For a step by CFI that could not read its return address. */
bool fiber_ends_with_its_memory(const struct stack_walk *state);

/* For a frame that has no rule, or one that leads nowhere. */
bool fiber_starts_in_stub(struct stack_walk *state);

/*
 * The step from generated code that no runtime has claimed.
 *
 * Its frame pointer may be a caller's, and its frame may hold the return addresses of earlier
 * calls, which lead to the outermost frame just as the true one does. The stack alone cannot tell
 * them apart. So wherever there is doubt, the code is read and traced to its return.
 */
#pragma once

#include "unwind/stack_state.h"

/* Moves to the caller, or returns false and sets the outcome. */
bool generated_step(struct stack_walk *state);

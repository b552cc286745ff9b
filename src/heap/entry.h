/* Chooses the instruction at which a call to a function is seen to begin. */
#pragma once

#include "heap/returns.h"

/*
 * The cheapest at which the stack, the callee-saved registers and the arguments are still the
 * caller's, and which a call passes once. 0 if the kernel would take none. Without returns, nothing
 * is known about jumps, and only the first will do.
 */
uint64_t entry_choose(struct allocator_code *code, const struct known_function *function,
		      const struct returns *returns);

/* Whether all it does is to jump to a probed function of its kind, with the same arguments. */
bool entry_only_forwards(struct allocator_code *code, const struct known_function *function);

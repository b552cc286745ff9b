/*
 * Tells which native frames are an interpreter's loop, in stripped files too. The files are
 * untrusted. It holds caches of a fixed size, and any thread may use it.
 */
#pragma once

#include "runtime/script/script.h"

struct loop_recipe {
	const char *loop; /* the function's name */
	const char *handler_prefix; /* or NULL */
	/*
	 * Or NULL. For a loop that may be hidden, and leaves the instructions to one large
	 * function: an exported function that calls the loop.
	 */
	const char *caller;
};

struct script_loops;

/* The recipe is borrowed. */
struct script_loops *script_loops_new(const struct loop_recipe *recipe);
void script_loops_free(void *loops);

enum loop_role script_loops_role(struct script_loops *loops, const struct code_location *code,
				 enum abi abi);

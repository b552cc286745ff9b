/*
 * Tells which native frames are CPython's eval loop, in stripped files too. The files are
 * untrusted. It holds caches of a fixed size, and belongs to one thread.
 */
#pragma once

#include "runtime/script/script.h"

struct python_loops;

struct python_loops *python_loops_new(void);
void python_loops_free(struct python_loops *loops);

enum loop_role python_loops_role(struct python_loops *loops, const struct code_location *code,
				 enum abi abi);

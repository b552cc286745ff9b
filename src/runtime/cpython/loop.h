/*
 * Tells which native frames are CPython's eval loop, in stripped files too. The files are
 * untrusted. It holds caches of a fixed size, and belongs to one thread.
 */
#pragma once

#include "event/sample.h"
#include "process/code_location.h"

enum python_role {
	PYTHON_ROLE_NONE, /* not in an interpreter's file */
	PYTHON_ROLE_OTHER,
	PYTHON_ROLE_LOOP, /* _PyEval_EvalFrameDefault, or a part that was split off it */
	PYTHON_ROLE_HANDLER, /* of one opcode, which the loop of a tail-call build calls */
};

struct python_loops;

struct python_loops *python_loops_new(void);
void python_loops_free(struct python_loops *loops);

enum python_role python_loops_role(struct python_loops *loops, const struct code_location *code,
				   enum abi abi);

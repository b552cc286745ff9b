/*
 * Tells which call of Perl's loop executes each run. Nothing in a context points to the C stack,
 * and counting would go wrong:
 *
 * - A run may have no loop. The context of a sort stays between the comparisons, and that of a sub
 *   is there a moment before its loop.
 * - A loop may have no run, as when C calls a method that is written in C.
 * - A call that is the last op of a sort block looks like one from C.
 *
 * So runs and loops are paired from the outside in, by how each was started. The frames are
 * untrusted.
 */
#pragma once

#include "runtime/perl/natives.h"

/*
 * As `sift` of struct script_runtime. The address that a run comes with is 0, or that of the op
 * which was running when C started it: C makes up such an op on its stack for each call.
 */
size_t perl_pair(const struct perl_loops *loops, const struct script_stack *script,
		 struct script_frame *frames, struct user_stack_trace *native);

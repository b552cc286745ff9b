/*
 * Steps over the native frames of LuaJIT's interpreter and traces. A trace runs in the frame of the
 * interpreter that entered it, and has no unwind rules. The interpreter has one rule for all of its
 * code, which is wrong in its helpers, its prologues and on the way out of a trace.
 */
#pragma once

#include "runtime/luajit/layout.h"
#include "runtime/script/script.h"
#include "unwind/runtime_stepper.h"

/* binary holds the interpreter. */
enum runtime_outcome luajit_step_native(struct runtime_step *step, struct binary *binary,
					const struct luajit_layout *layout);

/* A script_runtime's role: those frames are the loops. */
enum loop_role luajit_native_role(void *shared, const struct sample *sample,
				  const struct user_stack_trace *native, size_t index);

/* For the code of a JIT that keeps the interpreter's frames up, and so needs no names of its own.
 */
#pragma once

#include "runtime/script/loops.h"
#include "unwind/runtime_stepper.h"

/* Adds the frame, under a name that shows only without script frames, and goes on at sp and pc. */
enum runtime_outcome compiled_code_leave(struct runtime_step *step, const char *name, uint64_t sp,
					 uint64_t pc);

/* A script_runtime's role, for the frames of those and of its loops. */
enum loop_role compiled_code_role(void *loops, const struct sample *sample,
				  const struct user_stack_trace *native, size_t index);

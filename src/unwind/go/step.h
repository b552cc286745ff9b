/* One step from a frame of Go to its caller, which may be on another of the thread's stacks. */
#pragma once

#include "unwind/walk.h"

/* Lasts for one walk. */
struct go_stepper {
	struct walk *walk;
	struct stack_memory *stack;
	/*
	 * Where the goroutine stood when the thread left its stack. Each is used once; 0 if
	 * unknown.
	 */
	uint64_t goroutine_sp, goroutine_pc;
	uint64_t goroutine_lr;
	bool searched_sample;
};

enum go_outcome {
	GO_STEPPED,
	GO_REACHED_OUTERMOST,
	GO_FAILED,
};

/* Turns registers and position into the caller's. */
enum go_outcome go_step(struct go_stepper *stepper, struct go_rule rule,
			struct registers *registers, struct position *position);

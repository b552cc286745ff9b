/*
 * How a language runtime takes part in a walk. It is offered each frame of code without a file,
 * or with one if it asks. It adds the frames that this one stands for, and moves the registers
 * to the caller's.
 */
#pragma once

#include "unwind/registers.h"
#include "unwind/stack_memory.h"
#include "unwind/walk.h"

enum runtime_outcome {
	RUNTIME_DECLINED, /* the code is not its own, and nothing was changed */
	RUNTIME_STEPPED, /* sp and pc are the caller's, and pc is a return address */
	RUNTIME_HAS_RECORD, /* fp is its own, so that leads to the caller; only in a copied stack */
	RUNTIME_STOPPED, /* for the reason in `truncation` */
};

struct runtime_step {
	struct walk *walk;
	struct stack_memory *stack; /* NULL in a chain of addresses, whose frames are only named */
	struct registers *registers; /* likewise */
	struct position position;
	enum truncation truncation;
	bool caller_is_generated; /* by the runtime too, which saves a search of the mappings */
};

struct runtime_stepper {
	enum runtime_outcome (*step)(void *context, struct runtime_step *step);
	void *context;
	bool steps_in_files;
};

static inline enum runtime_outcome runtime_step_offer(struct runtime_step *step)
{
	const struct runtime_stepper *runtime = step->walk->runtime;

	if (!runtime ||
	    (step->position.frame.code.kind != CODE_ANONYMOUS && !runtime->steps_in_files))
		return RUNTIME_DECLINED;
	return runtime->step(runtime->context, step);
}

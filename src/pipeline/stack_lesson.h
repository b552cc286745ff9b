#pragma once

#include "event/stack_gap.h"
#include "unwind/unwinder.h"

/* False if the sampler has nothing to learn from this walk. trace has only native frames so far. */
bool stack_lesson_of(const struct sample *sample, const struct user_stack_trace *trace,
		     struct stack_lesson *lesson);

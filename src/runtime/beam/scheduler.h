/* The native frame in which a scheduler's thread runs Erlang code. */
#pragma once

#include "runtime/script/script.h"
#include "unwind/runtime_stepper.h"

/* One for a program, all of whose schedulers are laid out alike. */
struct beam_scheduler {
	uint64_t engine_address; /* in beam.smp */
	/* The JIT's return address, and how far above the scheduler's registers it lies; or 0. */
	uint64_t return_address, return_offset;
};

/* A runtime's step, which crosses the JIT's frame. */
enum runtime_outcome beam_scheduler_step(void *state, struct runtime_step *step);

/* A script_runtime's role. */
enum loop_role beam_scheduler_role(void *shared, const struct sample *sample,
				   const struct user_stack_trace *native, size_t index);

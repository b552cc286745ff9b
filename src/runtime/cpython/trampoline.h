/* Crosses the trampolines of `python -X perf`, which on x86-64 may keep no frame pointer. */
#pragma once

#include "unwind/runtime_stepper.h"

/* A runtime_stepper's step, whose context is a struct script_loops. */
enum runtime_outcome python_trampoline_step(void *loops, struct runtime_step *step);

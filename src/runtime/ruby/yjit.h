/* Unwinds through YJIT's code, all of which runs in the one frame that its entry makes. */
#pragma once

#include "unwind/runtime_stepper.h"

/* loops is a struct script_loops. */
enum runtime_outcome ruby_yjit_step(void *loops, struct runtime_step *step);

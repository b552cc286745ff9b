/* One step of a walk through HotSpot's generated code: names a frame, and goes to its caller. */
#pragma once

#include "runtime/hotspot/vm.h"
#include "unwind/runtime_stepper.h"

struct hotspot_walker {
	struct hotspot_vm *vm;
	bool wants_lines;
	struct hotspot_stretches *stretches; /* starts as NULL, and is the owner's to free() */
};

/* For a runtime_stepper. The names in the frames last as long as the VM's answers do. */
enum runtime_outcome hotspot_walk_step(void *walker, struct runtime_step *step);

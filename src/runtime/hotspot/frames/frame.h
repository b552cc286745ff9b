/* A frame of HotSpot's generated code, and the sample's copy of the stack that it lies in. */
#pragma once

#include "runtime/hotspot/code.h"
#include "runtime/hotspot/frames/machine.h"
#include "unwind/stack_memory.h"

/* Of an interpreted frame, in words below fp. */
#define HOTSPOT_SENDER_SP_SLOT 1
#define HOTSPOT_METHOD_SLOT 3

struct hotspot_frame {
	uint64_t pc, sp, fp;
	uint64_t sender_sp; /* what the register for that holds, which may be anything; or 0 */
	const struct hotspot_code *code; /* at pc, or NULL */
	const uint64_t *registers; /* all of them, if it was interrupted; NULL if it made a call */
};

struct hotspot_stack {
	struct hotspot_vm *vm;
	const struct hotspot_machine *machine;
	struct stack_memory *memory;
	struct hotspot_stretches **stretches; /* see follow.h */
	uint64_t code_address_mask;
	uint8_t link_register; /* 0 without one */
};

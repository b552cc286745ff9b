/*
 * Finds the caller of a frame of HotSpot's generated code, in a sample's copy of the stack.
 * A caller counts only if the JVM's tables say that a call returns there.
 */
#pragma once

#include "runtime/hotspot/code.h"
#include "runtime/hotspot/frames/machine.h"
#include "unwind/stack_memory.h"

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
	uint64_t code_address_mask;
	uint8_t link_register; /* 0 without one */
};

/* For a frame that made a call: its own pc, which deoptimization moves into the frame. */
uint64_t hotspot_true_pc(const struct hotspot_stack *stack, const struct hotspot_frame *frame);

/* What an interpreted frame is running. */
struct hotspot_activation {
	struct hotspot_scope scope;
	bool has_left; /* the frame has been taken down, so the time is the caller's */
};

bool hotspot_caller_of_interpreted(const struct hotspot_stack *stack,
				   const struct hotspot_frame *frame, struct hotspot_frame *caller,
				   struct hotspot_activation *activation);

bool hotspot_caller_of_compiled(const struct hotspot_stack *stack,
				const struct hotspot_frame *frame, struct hotspot_frame *caller);

bool hotspot_caller_of_stub(const struct hotspot_stack *stack, const struct hotspot_frame *frame,
			    struct hotspot_frame *caller);

/* By the record at fp, and unchecked: it may be native code. */
bool hotspot_caller_by_record(const struct hotspot_stack *stack, const struct hotspot_frame *frame,
			      struct hotspot_frame *caller);

/* Whether compiled code points fp at its own record, as under -XX:+PreserveFramePointer. */
bool hotspot_keeps_frame_pointer(const struct hotspot_stack *stack,
				 const struct hotspot_code *code);

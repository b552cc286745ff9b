/*
 * Finds the caller of a frame of HotSpot's generated code, in a sample's copy of the stack.
 * A caller counts only if the JVM's tables say that a call returns there.
 */
#pragma once

#include "runtime/hotspot/frames/follow.h"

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

/* Sets *record to the debug record that control comes to next, unless it is at one; or to 0. */
bool hotspot_caller_of_compiled(const struct hotspot_stack *stack,
				const struct hotspot_frame *frame, struct hotspot_frame *caller,
				bool is_at_record, uint64_t *record);

bool hotspot_caller_of_stub(const struct hotspot_stack *stack, const struct hotspot_frame *frame,
			    struct hotspot_frame *caller);

/* By the record at fp, and unchecked: it may be native code. */
bool hotspot_caller_by_record(const struct hotspot_stack *stack, const struct hotspot_frame *frame,
			      struct hotspot_frame *caller);

/* Whether compiled code points fp at its own record, as under -XX:+PreserveFramePointer. */
bool hotspot_keeps_frame_pointer(const struct hotspot_stack *stack,
				 const struct hotspot_code *code);

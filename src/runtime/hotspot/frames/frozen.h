/*
 * The frames of a virtual thread that are still frozen on the heap, as the sampler has copied them.
 * They lie as they did on the stack, but an interpreted frame's pointers have become offsets.
 */
#pragma once

#include "runtime/hotspot/frames/frame.h"

/* The frame of Continuation.enterSpecial(), which all others lie within. */
struct hotspot_continuation {
	uint64_t entry_pc, entry_sp;
	uint64_t barrier; /* what the outermost frame on the stack returns to, if others are frozen
			   */
};

/* False if the thread was running no virtual thread, or the sampler did not look. */
bool hotspot_continuation_of(const struct sample *sample, struct hotspot_continuation *out);

/* Starts as zeros. */
struct hotspot_frozen {
	size_t chunks_begun, frames_read;
	uint64_t record_sp; /* just above the frame's saved fp and pc */
	uint64_t sp; /* which differs if an interpreted callee has stretched the frame */
	uint64_t bottom;
	enum truncation truncation; /* once there is no next frame */
};

/* Gives the methods of the next frame outwards, innermost first. Returns their number, or 0. */
size_t hotspot_frozen_next(const struct hotspot_stack *stack, struct hotspot_frozen *frozen,
			   struct hotspot_scope scopes[HOTSPOT_MAX_SCOPES]);

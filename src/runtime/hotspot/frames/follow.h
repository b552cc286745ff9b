/*
 * Follows generated code from where a thread stands, as the thread is about to.
 *
 * The JVM's tables give a frame's size only where it may stop the thread. In between, barriers save
 * registers below the frame, and stubs use sp and fp as they like. But all such code puts things
 * back before it returns, or before it comes to the next debug record. So this works through its
 * instructions with the sample's own registers and stack, along one of the ways that lead there.
 */
#pragma once

#include "runtime/hotspot/frames/frame.h"

/* Remembers decoded code. It is made when first needed, and is to be passed to free(). */
struct hotspot_stretches;

/* What lies ahead of a compiled method. */
struct hotspot_outlook {
	uint64_t record; /* the first debug record that control comes to, or 0 */
	int64_t pushed_bytes; /* by how much sp is now below that of the whole frame; 0 if unknown
			       */
};

struct hotspot_outlook hotspot_follow_method(const struct hotspot_stack *stack,
					     const struct hotspot_frame *frame);

/* Sets the pc, sp and fp that a stub returns with. They are unchecked. */
bool hotspot_follow_stub(const struct hotspot_stack *stack, const struct hotspot_frame *frame,
			 struct hotspot_frame *caller);

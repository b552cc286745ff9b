/*
 * What the walk of HotSpot's frames needs to know of an instruction set. The code that these
 * functions read is the JVM's, and untrusted.
 */
#pragma once

#include "runtime/hotspot/frames/instruction.h"

#define HOTSPOT_IN_REGISTER (-1)

/* How much of a frame stands at an instruction. All are in bytes above sp. */
struct hotspot_shape {
	int32_t size; /* so this is the caller's sp */
	int32_t return_at; /* or HOTSPOT_IN_REGISTER, the link register */
	int32_t fp_at; /* the caller's fp, or HOTSPOT_IN_REGISTER if fp itself has it */
	bool sets_fp; /* a prologue has pointed fp at the frame's record */
};

struct hotspot_machine {
	uint8_t sp_register, fp_register;

	/* The interpreter's registers, by DWARF number. Any may be HOTSPOT_NO_REGISTER. */
	uint8_t method_register, bytecode_register;
	uint8_t (*sender_sp_register)(unsigned int jdk); /* on entry to a method */
	uint8_t entry_return_register; /* has the return address while the locals are pushed */
	uint8_t exit_sp_register, exit_return_register; /* once the frame has been taken down */

	/* Where an interpreted frame keeps its bytecode pointer, in words from fp. */
	int (*bytecode_slot)(unsigned int jdk);

	struct hotspot_shape frameless; /* just after a call */

	/* After `code`, which runs from a method's entry. False if it is no prologue. */
	bool (*shape_after_prologue)(struct cursor code, struct hotspot_shape *shape);

	/*
	 * Before `code`, if that shows the frame not to be whole: it is the rest of an epilogue,
	 * or the start of a stub's prologue.
	 */
	bool (*shape_before)(struct cursor code, struct hotspot_shape *shape);

	void (*decode)(struct cursor code, struct hotspot_instruction *instruction);

	/* The target of the direct call that ends `code` at return_address, or 0. */
	uint64_t (*call_target)(struct cursor code, uint64_t return_address);
};

extern const struct hotspot_machine hotspot_x86_64, hotspot_arm64;

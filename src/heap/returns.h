/*
 * Finds the instructions at which a call to a function ends, in it and in all that it jumps to.
 *
 * A breakpoint within an instruction would corrupt the process, so nothing is guessed. Code that an
 * FDE covers is decoded from the FDE's start to its end, which also takes in the cases of a switch
 * and the handlers of exceptions. Other code is followed jump by jump, with the height of the
 * stack: a path that has run on past a call that never returns has a frame too many, and so its
 * returns do not count. In the end, no two of the instructions that were met may overlap.
 *
 * A jump to another probed function is not followed, since that one's entry replaces the call.
 */
#pragma once

#include "heap/code.h"

struct call_end {
	uint64_t elf_vaddr;
	enum heap_site kind; /* HEAP_SITE_RETURN or HEAP_SITE_HAND_OFF */
};

struct returns {
	VECTOR(struct call_end) ends; /* one may be there twice */
	uint64_t first_label_vaddr; /* the first place after the start that a jump may land on */
};

/* False if they are not certain, or the kernel would refuse one. Call returns_done() anyway. */
bool returns_find(struct allocator_code *code, const struct known_function *function,
		  struct returns *out);
void returns_done(struct returns *returns);

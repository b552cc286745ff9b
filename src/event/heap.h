/*
 * What a process does with its memory. A block is an allocation that was drawn, or all that one of
 * Go's stacks has allocated. It is announced by a sample, which has its stack, and is known by a
 * number from then on.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Go's blocks have this bit, so that their numbers need not be agreed on with BPF. */
#define HEAP_TALLIED_BLOCK (UINT64_C(1) << 63)

enum heap_action {
	HEAP_NONE,
	HEAP_ALLOCATE,
	/* These are of a range of addresses, and have a block only if they were drawn. */
	HEAP_MAP,
	HEAP_RESERVE, /* it is mapped, but not writable */
	HEAP_COMMIT, /* what is reserved of it becomes writable */
	HEAP_DECOMMIT, /* what is known of it becomes reserved */
	HEAP_UNMAP,
	HEAP_MOVE, /* the range that was at old_address, as by mremap */
	/* These were there before the breakpoints. They replace nothing that is known. */
	HEAP_FIND_MAPPED,
	HEAP_FIND_RESERVED,
	HEAP_TALLY, /* the block's amounts are now these */
};

struct heap_amounts {
	uint64_t objects, bytes;
};

struct heap_change {
	enum heap_action action;
	uint64_t block; /* or 0 */
	union {
		struct {
			uint64_t address, size;
			uint64_t old_address, old_size;
			uint64_t weight; /* the bytes that it stands for, if it was drawn */
		};
		struct {
			struct heap_amounts allocated, in_use;
			bool is_unjudged; /* what is in use may be garbage */
		};
	};
};

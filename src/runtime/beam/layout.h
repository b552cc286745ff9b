/* The offsets in BEAM's structures, and the notes that its walk leaves. BPF compiles this too. */
#pragma once

#include <linux/types.h>

/* In ErtsSchedulerData, which starts with a pointer to its ErtsSchedulerRegisters. */
#define BEAM_SCHEDULER_THREAD 32
#define BEAM_SCHEDULER_PROCESS 168
#define BEAM_SCHEDULER_TYPE 176 /* 0, or 1 and 2 for the dirty ones */
#define BEAM_SCHEDULER_ALIGNMENT 64
/* Those registers are nearly all of the JIT's native frame. They take a little more than this. */
#define BEAM_REGISTERS_BYTES 16384

#define BEAM_PROCESS_STACK 88 /* stop */

/* The table of modules is there three times, for each code index. */
#define BEAM_CODE_INDEXES 3
#define BEAM_RANGES_BYTES 32ULL
#define BEAM_MODULE_LINES 72 /* in BeamCodeHeader, which starts with the number of functions */
#define BEAM_MODULE_MD5_BEFORE_FUNCTIONS 16
#define BEAM_FUNCTION_MFA 16 /* in ErtsCodeInfo */
#define BEAM_LINES_FUNCTIONS 24 /* in BeamCodeLineTab */

#define BEAM_ATOM_TABLE_SEGMENTS 120
#define BEAM_ATOM_LENGTH 24 /* the text, or a binary with it, is a word later */

struct beam_layout {
	__u64 code_index_vaddr, ranges_vaddr;
	__u64 atom_segments_vaddr;
	__u16 release;
	__u16 process_heap; /* hend follows it */
	__u16 module_functions;
	__u16 has_binary_atoms;
};

/* A script_stack's version. */
enum beam_thread {
	BEAM_SCHEDULER,
	BEAM_DIRTY_SCHEDULER,
};

/*
 * A frame has its line as its position. Its detail is the number of the word that holds its return
 * address, from 1 at the first that was read; or 0 if it is not from the Erlang stack.
 *
 * Among the frames are notes, which have an address as their key and one of these as their
 * position.
 */
enum beam_note {
	BEAM_NOTE_REGISTERS =
		-1, /* the scheduler's; the first note. Detail: sp is not below them */
	BEAM_NOTE_STACK = -2, /* the first word that was read, which is the stack's top */
	/* The same, but the top is higher, in a register that C has saved. Detail: the last word.
	 */
	BEAM_NOTE_BELOW_STACK = -3,
	BEAM_NOTE_SAVED_STACK = -4, /* follows that: the top, if the register is out of date */
	BEAM_NOTE_CODE =
		-5, /* where the frame before goes on; the sample has some code from there */
};

#define BEAM_CODE_BYTES 256

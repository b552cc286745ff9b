/* The state of BEAM's walk, and the tags of its terms. */
#pragma once

#include "bpf/script/frames.h"
#include "runtime/beam/layout.h"

#define BEAM_TAG_MASK 3 /* a return address has 0 there */
#define BEAM_TAG_LIST 1
#define BEAM_TAG_BOXED 2
#define BEAM_POINTER_MASK (~7ULL)
#define BEAM_SMALL_BITS 4
#define BEAM_ATOM_BITS 6
#define BEAM_TAG_ATOM 0xb
#define BEAM_NIL 0x3b

SCRIPT_WALKER(beam, layout, {
	__u64 bias;
	__u64 registers; /* of the scheduler */
	__u64 process, heap, heap_end; /* the stack grows down from the end of the heap */

	__u64 modules, code_start, code_end;
	__u64 module, function; /* those that were found last */
	__u32 function_index, line;

	__u64 start, address; /* of the stack: the first word that is read, and the next */
	__u64 likely_top, exit_pc, known_exit_pc;
	__u64 resume_pc; /* where the JIT's code is, or goes on after its call of C */
	__u64 waiting_pc, waiting_slot; /* a return address that may yet repeat */
	__u32 module_count;
	__u8 is_on_own_stack, has_seen_saved, wants_code;
});

static __always_inline bool beam_is_atom(__u64 term)
{
	return term % (1 << BEAM_ATOM_BITS) == BEAM_TAG_ATOM;
}

static __always_inline bool beam_is_in_heap(const struct beam_walker *walker, __u64 address)
{
	return address % 8 == 0 && address >= walker->heap && address < walker->heap_end;
}

/* That of an empty stack lies just past the heap. */
static __always_inline bool beam_is_stack_top(const struct beam_walker *walker, __u64 address)
{
	return beam_is_in_heap(walker, address) || (address && address == walker->heap_end);
}

static __always_inline void beam_note(struct beam_walker *walker, enum beam_note note,
				      __u64 address, __u64 detail)
{
	script_add_record(&walker->script,
			  (struct script_frame_record){ address, note, (__u32)detail });
}

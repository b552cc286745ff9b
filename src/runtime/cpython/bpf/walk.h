/* Adds the Python frames of a thread that stands still to its record. See bpf/script/walk.h. */
#pragma once

#include "runtime/cpython/bpf/code.h"

#define PYTHON_FRAME_STEPS_PER_CALL 48
#define PYTHON_FRAME_CALLS 64 /* with an entry frame and a shim for each frame */
/* FRAME_OWNED_BY_CSTACK, and from 3.14 FRAME_OWNED_BY_INTERPRETER before it. */
#define PYTHON_FIRST_ENTRY_OWNER 3
#define PYTHON_POINTER_TAGS 7ULL

static __always_inline __s32 python_instruction(const struct python_abi *abi, __u64 frame,
						__u64 code)
{
	__u64 place = read_user_word(frame + abi->frame_instruction);

	if (abi->minor_version <= 10)
		return (__s32)(abi->minor_version == 10 ? place * 2 : place);
	if (!abi->code_bytecode_copies)
		return (__s32)(place - code - abi->code_bytecode);

	/* Each thread runs its own copy. The array starts with its size. */
	__u64 index = (__u32)read_user_word(frame + abi->frame_bytecode_copy);
	__u64 copies = read_user_word(code + abi->code_bytecode_copies);
	__u64 copy = read_user_word(copies + (1 + index) * sizeof(__u64));
	return copy ? (__s32)(place - copy) : -1;
}

/* False if the record is full. */
static __always_inline bool python_add_frame(struct python_walker *walker, __u64 frame)
{
	if (!script_has_room(&walker->script))
		return false;

	__u64 code = python_field(walker, walker->abi.frame_code) & ~PYTHON_POINTER_TAGS;
	if (python_identify_code(code))
		script_add_frame(
			&walker->script,
			settings.wants_lines ? python_instruction(&walker->abi, frame, code) : -1);
	return true;
}

/* Ends the frames of one call of the eval loop. False if they do not belong to that call. */
VERIFIED_ONCE int python_end_run(__u64 frame, __u64 previous_frame)
{
	struct python_walker *walker = python_walker();
	if (!walker)
		return false;

	const struct python_abi *abi = &walker->abi;
	__u64 stack_address = abi->minor_version >= 12 ? frame : 0;
	if (abi->minor_version >= 10 && abi->minor_version <= 12) {
		__u64 outer = read_user_word(walker->cframe + abi->cframe_previous);

		/* The loop publishes its cframe a moment before it fills it in. */
		if (abi->minor_version > 10 &&
		    read_user_word(outer + abi->cframe_frame) != previous_frame)
			return false;
		/* The outermost is part of the thread state. */
		if (outer && !stack_address)
			stack_address = walker->cframe;
		walker->cframe = outer;
	}
	script_end_run(&walker->script, stack_address);
	walker->may_skip_run = false;
	return true;
}

/*
 * While the innermost loop starts or yields, its chain can be stale or broken. In 3.11 and 3.12
 * the cframe before it still leads to all the other frames. Returns whether to go on.
 */
static __always_inline bool python_give_up_run(struct python_walker *walker)
{
	const struct python_abi *abi = &walker->abi;
	__u64 outer = read_user_word(walker->cframe + abi->cframe_previous);

	script_discard_run(&walker->script);
	if (!walker->may_skip_run ||
	    !read_user(&walker->frame, sizeof(walker->frame), outer + abi->cframe_frame)) {
		walker->script.outcome = RECORD_SCRIPT_FAILED;
		return false;
	}
	walker->may_skip_run = false;
	walker->cframe = outer;
	return true;
}

/* Returns whether to go on. */
VERIFIED_ONCE int python_frame_step(void)
{
	struct python_walker *walker = python_walker();
	if (!walker || (!walker->frame && !walker->script.in_run && !walker->may_skip_run))
		return false;

	const struct python_abi *abi = &walker->abi;
	__u64 frame = walker->frame;
	if (!frame || !script_open_object(&walker->script, frame))
		goto broken;
	walker->frame = python_field(walker, abi->frame_previous);

	bool is_entry = true, is_real = true;
	if (abi->minor_version >= 12) {
		is_entry = (__u8)python_field(walker, abi->frame_owner) >= PYTHON_FIRST_ENTRY_OWNER;
		is_real = !is_entry;
	} else if (abi->minor_version == 11) {
		is_entry = (__u8)python_field(walker, abi->frame_is_entry);
	}
	if (is_real && !python_add_frame(walker, frame))
		return false;
	if (!is_entry || python_end_run(frame, walker->frame))
		return true;
broken:
	return python_give_up_run(walker);
}

VERIFIED_ONCE int python_frame_steps(void)
{
	for (int i = 0; i < PYTHON_FRAME_STEPS_PER_CALL; i++) {
		if (!python_frame_step())
			return false;
	}
	return true;
}

VERIFIED_ONCE int python_walk_thread_state(__u64 thread)
{
	struct python_walker *walker = python_walker();
	if (!walker)
		return 0;

	const struct python_abi *abi = &walker->abi;
	walker->cframe = read_user_word(thread + abi->thread_cframe);
	walker->may_skip_run = python_has_frames_in_cframes(abi);
	walker->frame = read_user_word(walker->may_skip_run ? walker->cframe + abi->cframe_frame
							    : thread + abi->thread_frame);
	walker->script.in_run = false;
	for (int i = 0; i < PYTHON_FRAME_CALLS && python_frame_steps(); i++)
		;
	/* A chain that is being changed may loop. */
	if (walker->script.outcome == RECORD_SCRIPT_WHOLE && walker->frame)
		walker->script.outcome = RECORD_SCRIPT_FAILED;
	return 0;
}

static __always_inline void runtime_add_frames(struct script_walker *script)
{
	struct python_walker *walker = (struct python_walker *)script;

	for (__u64 i = 0; i < PYTHON_MAX_THREAD_STATES && i < walker->thread_state_count &&
			  script->outcome == RECORD_SCRIPT_WHOLE;
	     i++)
		python_walk_thread_state(walker->thread_states[i]);
}

#include "bpf/script/walk.h"

/*
 * Notes which function each frame of JavaScript is of. A note is a run of one frame: its address is
 * the frame pointer, its key the function's shared part, its position the function's number in its
 * script, and its detail the script's number. See bpf/script/walk.h.
 *
 * V8 keeps frame pointers, but the C that it calls need not. So where the chain breaks, this seeks
 * what looks like such a frame. A note of a stale one does no harm: no walk will ask for it.
 */
#pragma once

#include "bpf/script/frames.h"
#include "runtime/v8/layout.h"

#define V8_STEPS_PER_CALL 48
#define V8_CALLS 48
#define V8_SCAN_WORDS 128
#define V8_MAX_SCANS 96

struct v8_frame {
	__u64 function, marker, caller;
};

SCRIPT_WALKER(v8, layout, {
	__u64 fp; /* 0 while the next one is sought */
	__u64 floor; /* no frame below this is still to be noted */
	__u64 scans_left, is_in_v8;
	__u64 last_script, last_script_id;
});

static __always_inline bool v8_is_frame_above(const struct script_walker *script, __u64 fp,
					      __u64 floor)
{
	return fp > floor && fp % 8 == 0 && fp - script->registers.sp < script->stack_bytes;
}

/* Looks through some words from the floor on, and raises it. Returns whether to go on. */
VERIFIED_ONCE int v8_scan(void)
{
	struct v8_walker *walker = v8_walker();
	const __u64 *words = script_room(0);
	if (!walker || !words || !walker->scans_left ||
	    !v8_is_frame_above(&walker->script, walker->floor + 8, 0))
		return false;

	__u64 start = walker->floor;
	walker->scans_left--;
	walker->floor += 8ULL * (V8_SCAN_WORDS - 2);
	read_user((void *)words, 8ULL * V8_SCAN_WORDS, start);
	for (__u64 i = 2; i < V8_SCAN_WORDS; i++) {
		/* Without branches, which older verifiers would follow one by one. */
		__u64 flaws = ((words[i - 2] ^ 1) | (words[i - 1] ^ 1) | words[i]) & 7;

		if (flaws | (words[i] - start - 8 * i - 1) >> 20)
			continue;
		walker->fp = start + 8 * i;
		walker->floor = walker->fp - 8;
		break;
	}
	return true;
}

/* Under a debugger, the versions before 12 have another object in the script's place. */
static __always_inline __u32 v8_script_id(struct v8_walker *walker, __u64 script)
{
	if (script != walker->last_script) {
		__u64 id = read_user_word(script - 1 + V8_SCRIPT_ID);

		if ((__u32)id)
			id = read_user_word(read_user_word(script - 1 + V8_DEBUG_INFO_SCRIPT) - 1 +
					    V8_SCRIPT_ID);
		walker->last_script = script;
		walker->last_script_id = id >> 32;
	}
	return (__u32)walker->last_script_id;
}

VERIFIED_ONCE int v8_note(__u64 fp, __u64 function)
{
	struct v8_walker *walker = v8_walker();
	if (!walker)
		return false;

	struct script_walker *script = &walker->script;
	__u64 field = function - 1 + walker->layout.function_shared;
	__u64 shared = script_recall(script, field) ?: read_user_word(field);
	if (!v8_is_pointer(shared))
		return false;

	__u64 numbers = script_recall(script, shared);
	if (!numbers) {
		__u64 fields[3]; /* the script, and two words later the number */

		if (!read_user(fields, sizeof(fields), shared - 1 + walker->layout.shared_script) ||
		    !v8_is_pointer(fields[0]))
			return false;
		numbers = fields[2] >> 32 << 32 | v8_script_id(walker, fields[0]);
		script_remember(script, shared, numbers);
	}
	script_remember(script, field, shared);
	script_add_record(script, (struct script_frame_record){ shared, (__s32)(numbers >> 32),
								(__u32)numbers });
	script_end_run(script, fp);
	return true;
}

/* Returns whether to go on. */
VERIFIED_ONCE int v8_step(void)
{
	struct v8_walker *walker = v8_walker();
	if (!walker || !script_has_room(&walker->script))
		return false;
	if (!walker->fp)
		return v8_scan();

	__u64 fp = walker->fp;
	struct v8_frame frame = { 0 };

	script_read_near(&walker->script.windows[0], &frame, sizeof(frame), fp + V8_FRAME_FUNCTION);
	/* In a prologue, the two have not been pushed yet. */
	if (fp + V8_FRAME_FUNCTION >= walker->script.registers.sp && v8_is_pointer(frame.marker) &&
	    v8_is_pointer(frame.function) && v8_note(fp, frame.function)) {
		walker->floor = fp;
		walker->is_in_v8 = true;
	} else if (walker->is_in_v8 &&
		   (frame.marker == V8_ENTRY_MARKER || frame.marker == V8_CONSTRUCT_ENTRY_MARKER)) {
		walker->is_in_v8 = false;
		frame.caller = read_user_word(fp + V8_ENTRY_LAST_EXIT);
		if (!frame.caller)
			return false;
	}
	walker->fp = v8_is_frame_above(&walker->script, frame.caller, fp) ? frame.caller : 0;
	if (!walker->fp)
		walker->is_in_v8 = false;
	return true;
}

VERIFIED_ONCE int v8_steps(void)
{
	for (int i = 0; i < V8_STEPS_PER_CALL; i++) {
		if (!v8_step())
			return false;
	}
	return true;
}

static __always_inline void runtime_find_thread(struct script_walker *script, __u64 bias)
{
	script->is_found = true;
}

static __always_inline void runtime_add_frames(struct script_walker *script)
{
	struct v8_walker *walker = (struct v8_walker *)script;
	const struct script_registers *registers = &script->registers;

	walker->floor = registers->sp;
	walker->fp =
		v8_is_frame_above(script, registers->fp, registers->sp - 1) ? registers->fp : 0;
	walker->scans_left = V8_MAX_SCANS;
	walker->is_in_v8 = walker->last_script = 0;
	for (int i = 0; i < V8_CALLS && v8_steps(); i++)
		;
}

#include "bpf/script/walk.h"

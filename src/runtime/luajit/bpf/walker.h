/* The state of a walk through LuaJIT's frames. */
#pragma once

#include "bpf/script/frames.h"
#include "runtime/luajit/layout.h"

#define LUAJIT_MAX_PAUSED 2

/* An outer entry of a coroutine, and the base at which its frames go on there. */
struct luajit_paused {
	__u64 entry, base;
};

SCRIPT_WALKER(luajit, layout, {
	__u64 interpreter; /* where its code is in this process */
	__u64 searched; /* the native stack, up to here */
	struct luajit_paused paused[LUAJIT_MAX_PAUSED];

	/* The run in hand. */
	__u64 entry, global, stack;
	__u32 stack_bytes;
	bool is_below_c; /* an entry without frames has been passed */
	bool is_pc_certain; /* so the next function has to hold it */
	__u64 base; /* of the next frame, or 0 between runs */
	__u64 pc; /* in that frame; or anything */
	__u64 replacement; /* for that frame's function, after a tail call in a trace; or 0 */
	__u32 detail;

	/* The function that was read last. */
	__u32 code_bytes;
	__u64 code;

	/* Two snapshots of a trace. All but the first two count slots. */
	__u64 ir, slots;
	__u32 first_slot, slot, last_shared_frame;
	__u32 end_slot, later_slot, later_end_slot;
});

static __always_inline bool luajit_fail(struct luajit_walker *walker)
{
	walker->script.outcome = RECORD_SCRIPT_FAILED;
	return false;
}

static __always_inline bool luajit_is_in_interpreter(const struct luajit_walker *walker,
						     __u64 address)
{
	return address - walker->interpreter < walker->layout.interpreter_bytes;
}

/* The stack starts with a frame that stands for the coroutine itself. */
static __always_inline bool luajit_may_be_base(const struct luajit_walker *walker, __u64 base)
{
	return base % 8 == 0 && base - walker->stack - 16 < walker->stack_bytes;
}

/* The call before that pc says in which of its function's slots it has put the callee. */
static __always_inline __u64 luajit_caller_base(__u64 base, __u64 pc)
{
	__u8 slot;

	if (pc % 4 || !read_user(&slot, sizeof(slot), pc - 3))
		return 0;
	return base - 16 - 8ULL * slot;
}

static __always_inline __u64 luajit_lua_word(struct luajit_walker *walker, __u64 address)
{
	__u64 word;

	return script_read_near(&walker->script.windows[0], &word, sizeof(word), address) ? word
											  : 0;
}

/* Of the native stack, or of a trace. */
static __always_inline __u64 luajit_other_word(struct luajit_walker *walker, __u64 address)
{
	__u64 word;

	return script_read_near(&walker->script.windows[1], &word, sizeof(word), address) ? word
											  : 0;
}

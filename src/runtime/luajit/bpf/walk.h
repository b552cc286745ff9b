/* Adds the Lua frames of a thread that stands still to its record. See bpf/script/walk.h. */
#pragma once

#include "runtime/luajit/bpf/innermost.h"
#include "runtime/luajit/bpf/trace.h"

#define LUAJIT_STEPS_PER_CALL 56
#define LUAJIT_CALLS 56

/* Adds a frame, or finds the next run. Returns whether to go on. */
VERIFIED_ONCE int luajit_step(void)
{
	struct luajit_walker *walker = luajit_walker();
	if (!walker || walker->script.outcome != RECORD_SCRIPT_WHOLE)
		return false;
	if (!walker->base)
		return luajit_find_run();
	if (!luajit_may_be_base(walker, walker->base))
		return luajit_fail(walker);

	__u64 base = walker->base, link = luajit_lua_word(walker, base - 8);

	walker->base = link % 4 ? base - (link & ~7ULL) : luajit_caller_base(base, link);
	if (walker->base - 1 >= base - 1)
		return luajit_fail(walker);
	/* A function with varying arguments has a second frame, above them. */
	if (link % 8 == LUAJIT_LINK_VARARG)
		return true;
	if (!luajit_add_function(walker->replacement ?: luajit_lua_word(walker, base - 16)))
		return false;

	bool is_continued = link % 8 == LUAJIT_LINK_CONTINUATION;

	walker->replacement = 0;
	walker->pc = is_continued ? luajit_lua_word(walker, base - 24) : link;
	walker->is_pc_certain = link % 4 == 0;
	if (link % 4 == LUAJIT_LINK_C ||
	    (is_continued && luajit_lua_word(walker, base - 32) == LUAJIT_CONTINUE_IN_CALLBACK)) {
		script_end_run(&walker->script, walker->entry);
		luajit_leave_entry(walker, walker->base);
	}
	return true;
}

VERIFIED_ONCE int luajit_steps(void)
{
	for (int i = 0; i < LUAJIT_STEPS_PER_CALL; i++) {
		if (!luajit_step())
			return false;
	}
	return true;
}

static __always_inline void luajit_add_activity(struct luajit_walker *walker, __u64 kind)
{
	if (!script_has_room(&walker->script))
		return;
	luajit_identify_native(kind, 0);
	luajit_add_record(walker, 0);
}

/* Of the innermost run: finds its base, and adds the frames that are not on Lua's stack. */
VERIFIED_ONCE int luajit_start(void)
{
	struct luajit_walker *walker = luajit_walker();
	if (!walker)
		return 0;

	__s32 activity = (__s32)read_user_word(walker->global + LUAJIT_GLOBAL_ACTIVITY);
	__u64 trace_base = read_user_word(walker->global + walker->layout.global_trace_base);

	if (trace_base) {
		walker->base = trace_base;
		walker->pc = 0;
		walker->detail = luajit_trace_detail(walker->global + walker->layout.global_anchor);
	} else if (!walker->is_below_c && !luajit_find_innermost(walker, activity)) {
		return luajit_fail(walker);
	}

	if (activity == LUAJIT_IN_COLLECTOR)
		luajit_add_activity(walker, LUAJIT_CODE_COLLECTOR);
	/* The state stays as it is while the interpreter runs what has been recorded. */
	else if (activity <= LUAJIT_IN_RECORDER && walker->is_below_c)
		luajit_add_activity(walker, LUAJIT_CODE_COMPILER);
	else if (!HAS_LINK_REGISTER && trace_base && activity > 0)
		luajit_add_inlined_frames(activity);
	return 0;
}

static __always_inline void runtime_find_thread(struct script_walker *script, __u64 bias)
{
	struct luajit_walker *walker = (struct luajit_walker *)script;

	walker->interpreter = bias + walker->layout.interpreter_vaddr;
	script->version = 0;
	script->is_found = read_user_word(walker->interpreter + walker->layout.sample_offset) ==
			   walker->layout.sample;
}

static __always_inline void runtime_add_frames(struct script_walker *script)
{
	struct luajit_walker *walker = (struct luajit_walker *)script;

	walker->searched = script->registers.sp + LUAJIT_ENTRY_THREAD;
	for (int i = 0; i < LUAJIT_MAX_PAUSED; i++)
		walker->paused[i].entry = 0;
	walker->base = walker->replacement = walker->detail = 0;
	walker->is_below_c = false;
	if (!luajit_find_run())
		return;

	luajit_start();

	int calls = 0;
	while (calls < LUAJIT_CALLS && luajit_steps())
		calls++;
	script_end_frames(script, calls == LUAJIT_CALLS);
}

#include "bpf/script/walk.h"

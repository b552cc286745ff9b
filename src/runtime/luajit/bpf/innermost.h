/*
 * Finds the innermost frame outside a trace. The interpreter keeps the base in a register, and
 * saves it only for C code that needs it. So the saved one may be of a call that is long over.
 */
#pragma once

#include "runtime/luajit/bpf/entries.h"
#include "runtime/luajit/bpf/function.h"

#define LUAJIT_MAX_PUSHED_WORDS 64
#define LUAJIT_MAX_RECORDS 8
#define LUAJIT_CODE_AFTER_CALL 16
#define X86_MOV_RDX_RBP 0xea8948
#define X86_MOV_RDX_SAVED_BASE 0x20558b48

/* Whether the function at that base holds that pc. */
VERIFIED_ONCE int luajit_runs(__u64 base, __u64 pc)
{
	struct luajit_walker *walker = luajit_walker();

	return walker && luajit_may_be_base(walker, base) &&
	       luajit_read_function(luajit_lua_word(walker, base - 16)) >= 0 &&
	       luajit_holds(walker, pc);
}

/* Whether a function is there, with a link that leads to its caller. */
VERIFIED_ONCE int luajit_is_frame(__u64 base)
{
	struct luajit_walker *walker = luajit_walker();
	if (!walker || !luajit_may_be_base(walker, base) ||
	    luajit_read_function(luajit_lua_word(walker, base - 16)) < 0)
		return false;

	__u64 link = luajit_lua_word(walker, base - 8);
	if (link % 4)
		return link >= 16 && luajit_may_be_base(walker, base - (link & ~7ULL));
	return luajit_runs(luajit_caller_base(base, link), link);
}

/* In the middle of a call or a return, the base is the callee's and the pc the caller's. */
VERIFIED_ONCE int luajit_try_base(__u64 base, __u64 pc)
{
	struct luajit_walker *walker = luajit_walker();
	if (!walker || !luajit_may_be_base(walker, base))
		return false;

	if (!luajit_runs(base, pc) || !luajit_is_frame(base)) {
		base = luajit_caller_base(base, pc);
		if (!luajit_runs(base, pc))
			return false;
	}
	walker->base = base;
	walker->pc = pc;
	return true;
}

static __always_inline bool luajit_take_frame(struct luajit_walker *walker, __u64 base)
{
	if (!luajit_is_frame(base))
		return false;
	walker->base = base;
	return true;
}

/* For the interpreter's own code. Returns whether the frame is certain. */
VERIFIED_ONCE int luajit_find_by_registers(__u64 is_in_c)
{
	struct luajit_walker *walker = luajit_walker();

	barrier_var(is_in_c); /* arm64 would not pass it, and the verifier minds */
	if (!walker)
		return false;

	__u64 base = thread_register(LUAJIT_BASE_REGISTER),
	      pc = thread_register(LUAJIT_PC_REGISTER);
	__u64 saved_base = walker->base, saved_pc = walker->pc;

	/* Around a call of C, x86-64 needs the register for an argument, and has the base in fp. */
	if (luajit_try_base(base, pc) || luajit_try_base(walker->script.registers.fp, pc) ||
	    luajit_try_base(saved_base, pc))
		return true;

	/* What follows is for the moments in which the pc's register holds something else. */
	__u64 link = luajit_may_be_base(walker, base) ? luajit_lua_word(walker, base - 8) : 0;
	bool is_link = pc < LUAJIT_MAX_STACK_BYTES;

	walker->pc = 0;
	if (is_link && link % 4 && link / 8 == pc / 8) {
		/* A result may have taken the function's place. So it counts as having returned. */
		walker->replacement = read_user_word(walker->entry + LUAJIT_ENTRY_THREAD);
		walker->base = base;
		return true;
	}
	/* C is calling the run's first function, or that has returned. */
	if (is_link && pc % 4 == LUAJIT_LINK_C &&
	    (!saved_pc || saved_pc == read_user_word(walker->entry + LUAJIT_ENTRY_THREAD))) {
		luajit_leave_entry(walker, saved_base);
		return true;
	}
	if (is_in_c && !HAS_LINK_REGISTER && luajit_may_be_base(walker, pc)) {
		luajit_leave_entry(walker, pc);
		return true;
	}
	/* The last is coroutine.resume, which saves its own link as the pc. */
	return luajit_take_frame(walker, base) ||
	       (luajit_is_frame(saved_base) && luajit_lua_word(walker, saved_base - 8) == saved_pc);
}

/* x86-64: whether the interpreter takes the base back from fp, once its call of C is over. */
VERIFIED_ONCE int luajit_has_base_in_fp(void)
{
	struct luajit_walker *walker = luajit_walker();
	if (!walker)
		return false;

	__u64 return_address = read_user_word(walker->entry - 8), code[2];
	if (!luajit_is_in_interpreter(walker, return_address) ||
	    !read_user(code, sizeof(code), return_address))
		return false;
	for (int i = 0; i + 3 <= LUAJIT_CODE_AFTER_CALL; i++) {
		if ((__u32)code[0] == X86_MOV_RDX_SAVED_BASE)
			break;
		if ((code[0] & 0xffffff) == X86_MOV_RDX_RBP)
			return true;
		code[0] = code[0] >> 8 | code[1] << 56;
		code[1] >>= 8;
	}
	return false;
}

/* Takes that word below the entry if it is a frame's base, and `wanted` unless that is 0. */
VERIFIED_ONCE int luajit_try_pushed_word(__u64 index, __u64 wanted)
{
	struct luajit_walker *walker = luajit_walker();
	if (!walker || walker->entry - 8 * index < walker->script.registers.sp)
		return false;

	__u64 word = luajit_other_word(walker, walker->entry - 8 * index);
	return (!wanted || word == wanted) && luajit_take_frame(walker, word);
}

/* Takes the highest such word of the C frames. */
VERIFIED_ONCE int luajit_find_pushed_base(__u64 wanted)
{
	for (__u64 i = 1; i <= LUAJIT_MAX_PUSHED_WORDS; i++) {
		if (luajit_try_pushed_word(i, wanted))
			return true;
	}
	return false;
}

/*
 * arm64: the base is still in its register, or has been pushed. A function with a frame record, as
 * the C library's have, puts it just above that. LuaJIT's own have none.
 */
VERIFIED_ONCE int luajit_find_kept_base(void)
{
	struct luajit_walker *walker = luajit_walker();
	if (!walker)
		return false;

	__u64 record = walker->script.registers.fp;
	bool is_found = luajit_take_frame(walker, thread_register(LUAJIT_BASE_REGISTER));

	for (int i = 0; i < LUAJIT_MAX_RECORDS && record && record < walker->entry; i++) {
		is_found |= luajit_take_frame(walker, read_user_word(record + 16));
		record = read_user_word(record);
	}
	return is_found;
}

/* Corrects the base and the pc that were saved. Returns whether the frame is certain. */
static __always_inline bool luajit_find_innermost(struct luajit_walker *walker, __s32 activity)
{
	/* Further down, it is in the prologue of another entry. */
	if (luajit_is_in_interpreter(walker, thread_register(LUAJIT_MACHINE_PC)) &&
	    walker->entry - walker->script.registers.sp <= 8)
		return luajit_find_by_registers(activity == LUAJIT_IN_C);
	if (HAS_LINK_REGISTER) {
		if (activity == LUAJIT_IN_C || activity == LUAJIT_IN_COLLECTOR ||
		    activity == LUAJIT_IN_TRACE_EXIT)
			return true;
		/* Other words may be left over from earlier calls, so the saved base goes first. */
		if (!luajit_find_kept_base() && !luajit_find_pushed_base(walker->base) &&
		    !luajit_find_pushed_base(0))
			return false;
	} else if (luajit_has_base_in_fp()) {
		/* Those C functions get no address in Lua's stack, so one that they hold is it. */
		walker->pc = 0;
		if (!luajit_take_frame(walker, walker->script.registers.fp) &&
		    !luajit_find_pushed_base(0))
			return false;
	}

	__u64 pc = thread_register(LUAJIT_PC_REGISTER);
	if (luajit_runs(walker->base, pc))
		walker->pc = pc;
	return true;
}

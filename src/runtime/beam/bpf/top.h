/*
 * Finds the top of the Erlang stack, and the place in the JIT's code that it belongs to.
 *
 * The JIT keeps the stack's pointer in rsp, or in x20. Before it calls C that may collect, it
 * stores that in the process. Before other C it does not, and moves it to rbp, or leaves it in x20.
 * That C may have saved the register anywhere, which only unwinding tells. So the walk starts at
 * the lowest word that could be it, and stack.c drops the frames that prove to be stale.
 */
#pragma once

#include "runtime/beam/bpf/walker.h"

#define BEAM_REACH_BYTES 2048 /* below the highest word that could be the top */
#define BEAM_SAVED_WORDS 32
#define BEAM_RETURN_CODE_BYTES 512
#define BEAM_MAX_RECORDS 96
#define BEAM_ADDRESS_MASK ((1ULL << 48) - 1) /* less arm64's signature */

#define BEAM_X86_TAKE_PROCESS 0xc58949 /* mov r13, rax */
#define BEAM_X86_RESTORE_SP 0xec8948 /* mov rsp, rbp */
#define BEAM_X86_LOAD_SP (0x658b49 | BEAM_PROCESS_STACK << 24) /* mov rsp, [r13 + stop] */
#define BEAM_ARM64_TAKE_PROCESS 0xaa0003f5 /* mov x21, x0 */

enum beam_top {
	BEAM_TOP_UNKNOWN,
	BEAM_TOP_NONE, /* the scheduler is between two processes */
	BEAM_TOP_EXACT,
	BEAM_TOP_IN_REGISTER,
};

/* Takes in a word that could be the stack's top. */
VERIFIED_ONCE int beam_consider(__u64 word)
{
	struct beam_walker *walker = beam_walker();

	if (!walker || !beam_is_in_heap(walker, word))
		return 0;
	if (word > walker->likely_top) {
		walker->likely_top = word;
		if (word - walker->start > BEAM_REACH_BYTES)
			walker->start = word;
	} else if (word < walker->start && walker->likely_top - word <= BEAM_REACH_BYTES) {
		walker->start = word;
	}
	return 0;
}

/* By how the JIT's code goes back to the Erlang stack. */
VERIFIED_ONCE int beam_x86_way_back(void)
{
	struct beam_walker *walker = beam_walker();
	if (!walker)
		return BEAM_TOP_UNKNOWN;

	__u8 *code = (__u8 *)walker->script.windows[1].words;
	__u32 last_four = 0;

	read_user(code, BEAM_RETURN_CODE_BYTES, walker->resume_pc);
	if ((walker->script.windows[1].words[0] & 0xffffff) == BEAM_X86_TAKE_PROCESS)
		return BEAM_TOP_NONE;
	for (__u64 i = 0; i < BEAM_RETURN_CODE_BYTES; i++) {
		last_four = last_four >> 8 | (__u32)code[i] << 24;
		if (last_four >> 8 == BEAM_X86_RESTORE_SP)
			return BEAM_TOP_IN_REGISTER;
		if (last_four == BEAM_X86_LOAD_SP)
			return BEAM_TOP_EXACT;
	}
	return BEAM_TOP_UNKNOWN;
}

/* All C is called with sp at the scheduler's registers. */
static __always_inline enum beam_top beam_x86_find_top(struct beam_walker *walker, __u64 saved)
{
	const struct script_registers *registers = &walker->script.registers;

	if (walker->is_on_own_stack) {
		walker->start = walker->likely_top = registers->sp;
		return BEAM_TOP_EXACT;
	}
	if (registers->sp > walker->registers)
		return BEAM_TOP_UNKNOWN;
	if (registers->sp < walker->registers)
		walker->resume_pc = read_user_word(walker->registers - 8);

	enum beam_top top = beam_x86_way_back();
	if (top != BEAM_TOP_IN_REGISTER) {
		walker->start = walker->likely_top = saved;
		return top;
	}

	__u64 *words = walker->script.windows[1].words;
	__u64 used = (walker->registers - registers->sp) / 8;

	beam_consider(registers->fp);
	read_user(words, 8ULL * BEAM_SAVED_WORDS, walker->registers - 8ULL * BEAM_SAVED_WORDS);
	for (__u64 i = 1; i < BEAM_SAVED_WORDS && i < used; i++)
		beam_consider(words[BEAM_SAVED_WORDS - 1 - i]);
	return top;
}

/* Moves walker->address to the caller's frame record. Compilers save x20 right above those. */
VERIFIED_ONCE int beam_arm64_leave_record(__u64 saved)
{
	struct beam_walker *walker = beam_walker();
	__u64 words[4];

	if (!walker || walker->address >= walker->registers ||
	    !read_user(words, sizeof(words), walker->address))
		return false;
	walker->address = words[0];
	walker->resume_pc = words[1] & BEAM_ADDRESS_MASK;
	if (words[2] == saved || words[3] == saved)
		walker->has_seen_saved = true;
	beam_consider(words[2]);
	beam_consider(words[3]);
	return true;
}

/* The JIT's own frame pointer points at the scheduler's registers. */
static __always_inline enum beam_top beam_arm64_find_top(struct beam_walker *walker, __u64 saved)
{
	const struct script_registers *registers = &walker->script.registers;

	walker->resume_pc = registers->link & BEAM_ADDRESS_MASK;
	walker->address = registers->fp;
	beam_consider(registers->x20);
	for (int i = 0; i < BEAM_MAX_RECORDS && beam_arm64_leave_record(saved); i++)
		;
	if (walker->address != walker->registers)
		return BEAM_TOP_UNKNOWN;
	if ((__u32)read_user_word(walker->resume_pc) == BEAM_ARM64_TAKE_PROCESS)
		return BEAM_TOP_NONE;

	/* The collector has many pointers into the stack, and may have moved it. */
	if (!walker->likely_top || walker->has_seen_saved)
		walker->start = walker->likely_top = saved;
	return BEAM_TOP_IN_REGISTER;
}

/* Sets the walker's start, likely_top and resume_pc. Returns an enum beam_top. */
VERIFIED_ONCE int beam_find_top(__u64 saved)
{
	struct beam_walker *walker = beam_walker();
	if (!walker)
		return BEAM_TOP_UNKNOWN;

	barrier_var(saved);
	walker->resume_pc = walker->script.registers.pc;
	walker->start = walker->likely_top = walker->has_seen_saved = 0;
	if (walker->script.version == BEAM_DIRTY_SCHEDULER) {
		walker->start = walker->likely_top = saved;
		return BEAM_TOP_EXACT;
	}
	return HAS_LINK_REGISTER ? beam_arm64_find_top(walker, saved)
				 : beam_x86_find_top(walker, saved);
}

/*
 * Finds the calls of the interpreter on the native stack. No variable leads to LuaJIT's state, and
 * C code reuses the registers that do. But an entry and its coroutine point at one another for
 * just as long as the call lasts. So this works for any thread, awake or asleep, and for
 * coroutines that have resumed one another.
 */
#pragma once

#include "runtime/luajit/bpf/walker.h"

#define LUAJIT_SEARCHED_BYTES (256 * 1024ULL)
#define LUAJIT_SEARCHED_FIBER_BYTES (32 * 1024ULL) /* where the stack's top is not known */
#define LUAJIT_WINDOW_WORDS (SCRIPT_WINDOW_BYTES / 8)
#define LUAJIT_WORDS_PER_CALL 16
#define LUAJIT_MAX_ENTRY_DISTANCE (1ULL << 28)
#define LUAJIT_LOWEST_ADDRESS (1ULL << 16)
#define LUAJIT_MAX_STACK_BYTES (1U << 20)
#define LUAJIT_ENTRY_FLAGS 3ULL

/* Leaves the entry in hand. Its coroutine goes on at that base in its previous one, if any. */
static __always_inline void luajit_leave_entry(struct luajit_walker *walker, __u64 base)
{
	__u64 previous =
		read_user_word(walker->entry + LUAJIT_ENTRY_PREVIOUS) & ~LUAJIT_ENTRY_FLAGS;

	walker->base = 0;
	for (int i = 0; previous && i < LUAJIT_MAX_PAUSED; i++) {
		if (!walker->paused[i].entry) {
			walker->paused[i] = (struct luajit_paused){ previous, base };
			return;
		}
	}
	if (previous)
		luajit_fail(walker);
}

/* Returns whether it is an entry. Unless that has no frames, it becomes the run in hand. */
VERIFIED_ONCE int luajit_try_entry(__u64 entry, __u64 thread)
{
	struct luajit_walker *walker = luajit_walker();
	if (!walker)
		return false;

	struct script_walker *script = &walker->script;
	if (!script_open_object(script, thread) ||
	    (__u8)script_field(script, LUAJIT_OBJECT_TYPE) != LUAJIT_IS_THREAD)
		return false;

	__u64 base = 0;
	if ((script_field(script, LUAJIT_THREAD_ENTRY) & ~LUAJIT_ENTRY_FLAGS) == entry)
		base = script_field(script, LUAJIT_THREAD_BASE);
	for (int i = 0; i < LUAJIT_MAX_PAUSED; i++) {
		if (walker->paused[i].entry == entry) {
			base = walker->paused[i].base;
			walker->paused[i].entry = 0;
		}
	}

	__u64 stack = script_field(script, LUAJIT_THREAD_STACK);
	__u64 bytes = script_field(script, LUAJIT_THREAD_STACK_END) - stack;
	if (!base || bytes > LUAJIT_MAX_STACK_BYTES)
		return false;

	walker->entry = entry;
	walker->searched = entry + LUAJIT_ENTRY_THREAD + 16;
	walker->global = script_field(script, LUAJIT_THREAD_GLOBAL);
	walker->stack = stack;
	walker->stack_bytes = (__u32)bytes + LUAJIT_SPARE_STACK_BYTES;
	walker->base = base;
	walker->pc = read_user_word(entry + LUAJIT_ENTRY_PC);
	walker->is_pc_certain = false;
	/* It only catches the errors of a C function, such as the compiler or the parser. */
	if ((__s32)read_user_word(entry + LUAJIT_ENTRY_RESULTS) < 0) {
		walker->is_below_c = true;
		luajit_leave_entry(walker, base);
	}
	return true;
}

/* From that index of the window and that address on. Returns whether it has found an entry. */
VERIFIED_ONCE int luajit_search_words(__u64 first, __u64 from)
{
	struct luajit_walker *walker = luajit_walker();
	if (!walker)
		return false;

	const struct script_window *window = &walker->script.windows[1];

	/* As a loop, clang gives it a shape that Linux 5.10 refuses. */
#ifdef __bpf__
#pragma unroll
#endif
	for (__u64 i = 0; i < LUAJIT_WORDS_PER_CALL; i += 2) {
		__u64 own = (first + i) % LUAJIT_WINDOW_WORDS, at = window->start + 8 * own;
		__u64 other = own + (LUAJIT_ENTRY_PREVIOUS - LUAJIT_ENTRY_THREAD) / 8;
		__u64 thread = window->words[own];
		__u64 previous = window->words[other % LUAJIT_WINDOW_WORDS];

		/* Only words that look like those of an entry are worth a read. */
		if (at < from || thread & ~(LUAJIT_POINTER_MASK - 7) ||
		    thread < LUAJIT_LOWEST_ADDRESS)
			continue;
		if (other < LUAJIT_WINDOW_WORDS && previous &&
		    previous - at > LUAJIT_MAX_ENTRY_DISTANCE)
			continue;
		if (luajit_try_entry(at - LUAJIT_ENTRY_THREAD, thread))
			return true;
	}
	return false;
}

/* Searches on to the next entry, or the end of a window. Returns false at the end of the stack. */
VERIFIED_ONCE int luajit_search_window(void)
{
	struct luajit_walker *walker = luajit_walker();
	if (!walker)
		return false;

	const struct script_window *window = &walker->script.windows[1];
	__u64 from = walker->searched, start = from - from % SCRIPT_WINDOW_BYTES;
	__u64 done = from - walker->script.registers.sp;

	if (done >= (walker->script.stack_bytes ?: LUAJIT_SEARCHED_FIBER_BYTES) ||
	    done >= LUAJIT_SEARCHED_BYTES)
		return false;
	walker->searched = start + SCRIPT_WINDOW_BYTES;
	luajit_other_word(walker, start);
	if (window->start != start)
		return walker->script.stack_bytes != 0;

	for (__u64 i = 0; i < LUAJIT_WINDOW_WORDS; i += LUAJIT_WORDS_PER_CALL) {
		if (luajit_search_words(i, from))
			break;
	}
	return true;
}

/* Returns whether there is another run. */
VERIFIED_ONCE int luajit_find_run(void)
{
	struct luajit_walker *walker = luajit_walker();
	if (!walker)
		return false;

	for (__u64 i = 0; i < LUAJIT_SEARCHED_BYTES / SCRIPT_WINDOW_BYTES; i++) {
		if (walker->base || walker->script.outcome != RECORD_SCRIPT_WHOLE ||
		    !luajit_search_window())
			break;
	}
	for (int i = 0; !walker->base && i < LUAJIT_MAX_PAUSED; i++) {
		if (walker->paused[i].entry)
			return luajit_fail(walker);
	}
	return walker->base != 0;
}

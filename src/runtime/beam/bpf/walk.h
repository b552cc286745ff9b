/*
 * Walks the stack of the Erlang process that a scheduler is running. See bpf/script/walk.h, and
 * layout.h for the notes that go with the frames.
 *
 * No frame's size is needed: the stack holds only tagged terms and return addresses. One that
 * repeats makes one frame, as in Erlang's own traces, since a recursion is as deep as its list.
 */
#pragma once

#include "bpf/stack_copy.h"
#include "runtime/beam/bpf/functions.h"
#include "runtime/beam/bpf/innermost.h"
#include "runtime/beam/bpf/scheduler.h"
#include "runtime/beam/bpf/top.h"

#define BEAM_MAX_STACK_BYTES (256 * 1024ULL)
#define BEAM_WORDS_PER_STEP 16
#define BEAM_STEPS_PER_CALL 64
#define BEAM_CALLS 128
#define BEAM_OUTER_BYTES 4096 /* of the thread's stack, above the scheduler's registers */
#define BEAM_LINE_MARK (1ULL << 63) /* with an address, it recalls the line there, plus 1 */

/* It goes on at pc, which is kept in that slot if in any. Returns whether a function is there. */
VERIFIED_ONCE int beam_add_frame(__u64 pc, __u64 is_return, __u64 slot)
{
	struct beam_walker *walker = beam_walker();
	if (!walker || pc < walker->code_start || pc >= walker->code_end ||
	    !script_has_room(&walker->script))
		return false;

	struct script_walker *script = &walker->script;
	__u64 inside = pc - is_return, detail = slot ? (slot - walker->start) / 8 + 1 : 0;
	__u64 line = script_recall(script, inside | BEAM_LINE_MARK);

	if (!line || !script_recall_code(script, inside)) {
		/* Tracing pushes a pointer to the function's name. */
		if (!beam_find_function(inside) || pc == walker->function + BEAM_FUNCTION_MFA)
			return false;
		if (!beam_describe(inside))
			script->code.key = 0;
		line = walker->line + 1ULL;
		script_remember(script, inside | BEAM_LINE_MARK, line);
	}
	script_add_record(script, (struct script_frame_record){ script->code.key, (__s32)(line - 1),
								(__u32)detail });
	if (walker->wants_code && (!slot || slot >= walker->likely_top)) {
		walker->wants_code = false;
		beam_note(walker, BEAM_NOTE_CODE, pc, detail);
		add_user_memory(pc & ~7ULL, BEAM_CODE_BYTES);
	}
	return true;
}

/* Returns whether to go on. */
VERIFIED_ONCE int beam_step(void)
{
	struct beam_walker *walker = beam_walker();
	if (!walker || walker->address >= walker->heap_end ||
	    walker->address - walker->start >= BEAM_MAX_STACK_BYTES ||
	    walker->script.outcome != RECORD_SCRIPT_WHOLE)
		return false;

	/* The JIT's shared code may be called in a way that leaves the return address unaligned. */
	bool is_near_top = walker->address <= walker->likely_top + 16 && walker->wants_code;
	__u64 word = 0, slot = 0;

	for (int i = 0; i < BEAM_WORDS_PER_STEP && walker->address < walker->heap_end; i++) {
		slot = walker->address;
		if (!script_read_near(&walker->script.windows[0], &word, sizeof(word), slot)) {
			walker->script.outcome = RECORD_SCRIPT_FAILED;
			return false;
		}
		walker->address += 8;
		if (word == walker->waiting_pc)
			walker->waiting_slot = slot;
		else if (is_near_top || !(word & BEAM_TAG_MASK))
			break;
	}
	if (word == walker->exit_pc || word == walker->known_exit_pc) {
		walker->exit_pc = word;
		walker->heap_end = walker->address;
		return false;
	}
	/* With +JPperf, frame pointers lie among them. */
	if (word == walker->waiting_pc || word < walker->code_start || word >= walker->code_end ||
	    (word & BEAM_TAG_MASK && !is_near_top) || beam_is_in_heap(walker, word))
		return true;
	if (walker->waiting_pc)
		beam_add_frame(walker->waiting_pc, true, walker->waiting_slot);
	walker->waiting_pc = word;
	walker->waiting_slot = slot;
	/* The innermost frame's own slots may hold a stale copy of its address. */
	if (walker->wants_code) {
		beam_add_frame(word, true, slot);
		walker->waiting_pc = 0;
	}
	return true;
}

VERIFIED_ONCE int beam_steps(void)
{
	for (int i = 0; i < BEAM_STEPS_PER_CALL; i++) {
		if (!beam_step())
			return false;
	}
	return true;
}

/* Those that the Erlang stack lacks. */
static __always_inline void beam_add_innermost(struct beam_walker *walker)
{
	__u64 pc = walker->script.registers.pc;
	bool is_stub = HAS_LINK_REGISTER ? beam_arm64_is_stub(pc) : beam_x86_is_stub(pc);
	bool is_in_function = !is_stub && beam_add_frame(pc, false, 0);

	if (walker->resume_pc != pc &&
	    (!is_in_function || (HAS_LINK_REGISTER && beam_arm64_is_frameless(pc))))
		beam_add_frame(walker->resume_pc, true, 0);
}

static __always_inline __u64 beam_exit_key(const struct beam_walker *walker)
{
	return script_mix(walker->script.program, walker->layout.ranges_vaddr);
}

/*
 * Every stack ends in the address of the code that ends a process. The collector stores the moved
 * stack's top, the new heap's start and its end one after another. Until it has stored all, only
 * that address, as an earlier walk found it, shows the bottom.
 */
static __always_inline bool beam_find_bottom(struct beam_walker *walker, __u64 moved_top)
{
	__u64 key = beam_exit_key(walker), hint = *script_hint_slot(key);
	__u64 known = (hint ^ key) <= BEAM_ADDRESS_MASK ? hint & BEAM_ADDRESS_MASK : 0;

	if (moved_top) {
		walker->heap = walker->start = walker->likely_top = moved_top;
		walker->heap_end = moved_top + BEAM_MAX_STACK_BYTES + 8;
	}
	walker->exit_pc = moved_top ? known : read_user_word(walker->heap_end - 8);
	walker->known_exit_pc = known ?: walker->exit_pc;
	return walker->exit_pc && !(walker->exit_pc & (~BEAM_ADDRESS_MASK | BEAM_TAG_MASK));
}

static __always_inline void beam_remember_bottom(const struct beam_walker *walker)
{
	__u64 key = beam_exit_key(walker);

	*script_hint_slot(key) = (key & ~BEAM_ADDRESS_MASK) | walker->exit_pc;
}

static __always_inline void beam_add_stack(struct beam_walker *walker)
{
	struct script_walker *script = &walker->script;
	__u64 saved = read_user_word(walker->process + BEAM_PROCESS_STACK);
	enum beam_top top = beam_find_top(saved);

	/* A process that ends has popped its last word. What follows is another's heap. */
	if (top == BEAM_TOP_NONE || (walker->start && walker->start == walker->heap_end))
		return;

	bool is_moved = !walker->is_on_own_stack && !beam_is_stack_top(walker, saved);
	if (top == BEAM_TOP_UNKNOWN || !beam_find_bottom(walker, is_moved ? saved : 0) ||
	    !beam_is_in_heap(walker, walker->start) || !beam_open_modules(walker)) {
		script->outcome = RECORD_SCRIPT_FAILED;
		return;
	}
	if (is_moved)
		top = BEAM_TOP_EXACT;
	beam_note(walker, top == BEAM_TOP_EXACT ? BEAM_NOTE_STACK : BEAM_NOTE_BELOW_STACK,
		  walker->start, (walker->heap_end - walker->start) / 8);
	if (HAS_LINK_REGISTER && top != BEAM_TOP_EXACT)
		beam_note(walker, BEAM_NOTE_SAVED_STACK, saved, 0);

	walker->wants_code = script->version == BEAM_SCHEDULER;
	walker->waiting_pc = 0;
	if (script->version == BEAM_SCHEDULER)
		beam_add_innermost(walker);
	walker->address = walker->start;
	for (int i = 0; i < BEAM_CALLS && beam_steps(); i++)
		;
	beam_remember_bottom(walker);
	beam_add_frame(walker->waiting_pc, true, walker->waiting_slot);
	if (walker->address < walker->heap_end && script->outcome == RECORD_SCRIPT_WHOLE)
		script->outcome = RECORD_SCRIPT_CUT;
	if (is_moved && script->outcome != RECORD_SCRIPT_WHOLE)
		script_discard_run(script);
}

static __always_inline void runtime_find_thread(struct script_walker *script, __u64 bias)
{
	struct beam_walker *walker = (struct beam_walker *)script;
	__u64 sp = script->registers.sp, heap[2] = { 0 };

	script->is_found = true;
	walker->bias = bias;
	if (!beam_find_scheduler(walker)) {
		walker->registers = 0;
		return;
	}
	if (walker->process)
		read_user(heap, sizeof(heap), walker->process + walker->layout.process_heap);
	walker->heap = heap[0];
	walker->heap_end = heap[1];
	walker->is_on_own_stack = beam_is_stack_top(walker, sp);

	/* The Erlang stack holds no native frame, and neither do the scheduler's registers. */
	if (walker->is_on_own_stack)
		script_skip_in_stack(sp - RED_ZONE_BYTES, sp + 2 * MAX_STACK_SPAN);
	else if (script->version == BEAM_SCHEDULER)
		script_skip_in_stack(walker->registers, walker->registers + BEAM_REGISTERS_BYTES);
}

static __always_inline void runtime_add_frames(struct script_walker *script)
{
	struct beam_walker *walker = (struct beam_walker *)script;
	__u64 outer = walker->registers + BEAM_REGISTERS_BYTES;
	__u64 outer_bytes = (script->thread_pointer - outer) & ~7ULL;
	bool has_left = walker->is_on_own_stack ||
			walker->registers - script->registers.sp > MAX_STACK_SPAN;

	if (!walker->registers || !script_has_room(script))
		return;
	beam_note(walker, BEAM_NOTE_REGISTERS, walker->registers, has_left);
	script_end_run(script, 0);
	if (script->version == BEAM_SCHEDULER && has_left)
		add_user_memory(outer,
				outer_bytes < BEAM_OUTER_BYTES ? outer_bytes : BEAM_OUTER_BYTES);
	if (walker->process)
		beam_add_stack(walker);
	script_end_run(script, 0);
}

#include "bpf/script/walk.h"

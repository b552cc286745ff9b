/* Finds a thread's scheduler, without a symbol: a pthread key has a pointer to it. */
#pragma once

#include "runtime/beam/bpf/walker.h"

/* glibc keeps the first keys' values in the thread's block, which arm64 has below the pointer. */
#define BEAM_BLOCK_BYTES 2048ULL
#define BEAM_BLOCK_HINT_MASK 0xffffULL

/* Sets the walker's process and registers, if that is this thread's scheduler. */
VERIFIED_ONCE int beam_try_scheduler(__u64 scheduler)
{
	struct beam_walker *walker = beam_walker();
	if (!walker || !scheduler || scheduler % BEAM_SCHEDULER_ALIGNMENT)
		return false;

	struct script_walker *script = &walker->script;
	/* The block has pointers to its own parts, too. */
	if (script->thread_pointer + BEAM_BLOCK_BYTES - scheduler < 4 * BEAM_BLOCK_BYTES ||
	    !script_open_object(script, scheduler))
		return false;

	__u64 to_block = script->thread_pointer - script_field(script, BEAM_SCHEDULER_THREAD);
	__u32 type = (__u32)script_field(script, BEAM_SCHEDULER_TYPE);
	if (to_block > (HAS_LINK_REGISTER ? BEAM_BLOCK_BYTES : 0) || type > 2)
		return false;
	script->version = type ? BEAM_DIRTY_SCHEDULER : BEAM_SCHEDULER;
	walker->registers = script_field(script, 0);
	walker->process = script_field(script, BEAM_SCHEDULER_PROCESS);
	return walker->registers != 0;
}

static __always_inline bool beam_find_scheduler(struct beam_walker *walker)
{
	struct script_walker *script = &walker->script;
	__u64 block = script->thread_pointer - (HAS_LINK_REGISTER ? BEAM_BLOCK_BYTES : 0);
	__u64 key = script_mix(script->program, walker->bias);
	__u64 *hint = script_hint_slot(key), known = *hint;

	if ((known ^ key) <= BEAM_BLOCK_HINT_MASK)
		return beam_try_scheduler(read_user_word(block + (known & BEAM_BLOCK_HINT_MASK)));

	__u64 *words = script->windows[1].words;
	if (!read_user(words, BEAM_BLOCK_BYTES, block))
		return false;
	for (__u64 i = 0; i < BEAM_BLOCK_BYTES / 8; i++) {
		if (beam_try_scheduler(words[i])) {
			*hint = (key & ~BEAM_BLOCK_HINT_MASK) | 8 * i;
			return true;
		}
	}
	return false;
}

#include "unwind/fiber.h"

#define STUB_BYTES 256
#define MAX_FRAME_BYTES (16 * KIB)
#define PAGE_BYTES (4 * KIB)

/*
 * A function that has pushed something without saying so looks alike, but seldom leaves its
 * caller's sp aligned. On a thread's own stack it takes more: that the frame pointer is cleared
 * too, as by a program on arm64 that jumps from its entry.
 */
bool fiber_has_no_caller(const struct stack_walk *state, const struct registers *caller)
{
	const struct architecture *arch = state->arch;
	uint64_t pc = caller->values[arch->pc] & state->walk->code_address_mask, fp;

	if (!arch->link_register && caller->values[arch->sp] % 16)
		return false;
	if (state->walk->sample->may_be_fiber)
		return !could_be_code(state, pc);
	return pc == 0 && registers_get(caller, arch->fp, &fp) && fp == 0 &&
	       (arch->link_register || state->position.is_return);
}

/* The copy of a large stack also lacks parts that are in memory. */
static bool has_missed_memory(const struct stack_walk *state)
{
	return !state->walk->sample->is_large && stack_memory_is_in_hole(&state->stack);
}

bool fiber_ends_with_its_memory(const struct stack_walk *state)
{
	const struct sample *sample = state->walk->sample;
	uint64_t address = state->stack.missed_address;

	for (size_t i = 0;
	     sample->may_be_fiber && address % PAGE_BYTES == 0 && i < sample->piece_count; i++) {
		const struct stack_piece *piece = &sample->pieces[i];

		if (piece->address + piece->size == address)
			return has_missed_memory(state);
	}
	return false;
}

/* Either the memory ends right above the frame, or there is no caller even past a large buffer. */
bool fiber_starts_in_stub(struct stack_walk *state)
{
	size_t word_size = state->arch->word_size;
	uint64_t word;

	if (!state->walk->sample->may_be_fiber || !state->position.is_return)
		return false;
	for (size_t offset = 0; offset < MAX_FRAME_BYTES; offset += word_size) {
		if (!stack_memory_read(&state->stack, current_sp(state) + offset, word_size,
				       &word)) {
			if (!has_missed_memory(state) || offset < STUB_BYTES)
				return has_missed_memory(state);
			offset += PAGE_BYTES - word_size;
			continue;
		}
		if (!could_be_code(state, word & state->walk->code_address_mask))
			continue;

		struct position position = walk_locate(state->walk, word, true);
		if (walk_traits(state->walk, &position) & (SITE_RETURNED_TO | SITE_UNREADABLE))
			return false;
	}
	return true;
}

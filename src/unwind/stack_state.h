/* Where the walk of a copied stack stands, for the steps by CFI and for those by guess. */
#pragma once

#include "unwind/go/step.h"
#include "unwind/walk.h"

/* No code lies this near a stack. */
#define STACK_NEIGHBOURHOOD (256 * KIB)
/* Nothing is mapped below vm.mmap_min_addr. */
#define LOWEST_CODE_ADDRESS (64 * KIB)

struct stack_walk {
	struct walk *walk;
	const struct architecture *arch;
	struct stack_memory stack;
	struct registers registers; /* sp and pc are always known */
	struct position position;
	struct go_stepper go;
	bool changed_stacks;
	/* On arm64 a frame record may lie anywhere in its frame, so it gives only a bound on sp. */
	bool sp_is_bound;
	enum truncation outcome; /* of a step that returned false */
};

static inline bool end(struct stack_walk *state, enum truncation outcome)
{
	state->outcome = outcome;
	return false;
}

static inline uint64_t current_sp(const struct stack_walk *state)
{
	return state->registers.values[state->arch->sp];
}

/* Only a function that was interrupted can be without a frame, as vfork() is. */
static inline bool makes_progress(const struct stack_walk *state, uint64_t old_sp, uint64_t sp)
{
	return sp > old_sp || (sp == old_sp && !state->position.is_return);
}

static inline bool could_be_code(const struct stack_walk *state, uint64_t address)
{
	uint64_t from_stack = address - current_sp(state) + STACK_NEIGHBOURHOOD;

	return address >= LOWEST_CODE_ADDRESS && address >> state->arch->address_bits == 0 &&
	       from_stack > 2 * STACK_NEIGHBOURHOOD;
}

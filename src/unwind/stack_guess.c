#include "unwind/stack_guess.h"

#include "unwind/caller.h"
#include "unwind/fiber.h"

#define MAX_SCANNED_WORDS 64
#define MAX_UNREAD_FRAME_BYTES (4 * KIB)

/*
 * A scan finds stale return addresses as readily as live ones, so it serves for one case only:
 * the first one above sp is in an outermost function. Then no frame can lie in between. This gets
 * past the start routines of a stripped musl, which never return.
 */
static bool scan_for_outermost(struct stack_walk *state, struct caller *caller)
{
	size_t word_size = state->arch->word_size;

	for (size_t index = 0; index < MAX_SCANNED_WORDS; index++) {
		uint64_t word;

		if (!stack_memory_read(&state->stack, current_sp(state) + index * word_size,
				       word_size, &word))
			return false;

		struct position position = walk_locate(state->walk, word, true);
		unsigned int traits = walk_traits(state->walk, &position);

		if (traits & (SITE_RETURNED_TO | SITE_UNREADABLE))
			return traits & SITE_OUTERMOST && caller_by_slot(state, index, caller);
	}
	return false;
}

/* In code without frame pointers, the register may point anywhere. */
static bool is_near_stack(const struct stack_walk *state)
{
	return state->registers.values[state->arch->fp] - current_sp(state) < STACK_NEIGHBOURHOOD;
}

bool stack_guess_by_frame_pointer(struct stack_walk *state, enum truncation otherwise)
{
	struct caller caller;

	if (caller_by_link_register(state, &caller))
		return caller_take(state, &caller);
	state->stack.missed_address = 0;

	bool has_record = caller_by_frame_pointer(state, &caller);
	bool is_past_cap = state->stack.missed_address && is_near_stack(state) &&
			   stack_memory_miss_reason(&state->stack) == TRUNCATION_STACK_CAP;

	if (has_record && is_near_stack(state))
		return caller_take(state, &caller);
	/* A fiber inherits the frame pointer of its maker, which has not called it. */
	if (!is_past_cap && state->position.frame.code.kind == CODE_BINARY &&
	    fiber_starts_in_stub(state))
		return end(state, TRUNCATION_NONE);
	if (has_record)
		return caller_take(state, &caller);
	return end(state, is_past_cap ? TRUNCATION_STACK_CAP : otherwise);
}

bool stack_guess_by_known_record(struct stack_walk *state)
{
	bool had_guessed = state->walk->guessed;
	struct caller caller;

	state->stack.missed_address = 0;
	if (!caller_by_frame_pointer(state, &caller))
		return end(state, state->stack.missed_address
					  ? stack_memory_miss_reason(&state->stack)
					  : TRUNCATION_RUNTIME);
	caller_take(state, &caller);
	state->walk->guessed = had_guessed;
	return true;
}

/*
 * Code that cannot be read may have left the frame pointer to one of its callers. No frame can be
 * dropped if nothing below the record could be a return address.
 */
bool stack_guess_without_file(struct stack_walk *state)
{
	size_t word_size = state->arch->word_size;
	struct caller caller;
	uint64_t fp, word;

	if (caller_by_link_register(state, &caller))
		return caller_take(state, &caller);
	if (!registers_get(&state->registers, state->arch->fp, &fp) ||
	    caller_has_unrecorded_link(state) || fp - current_sp(state) > MAX_UNREAD_FRAME_BYTES)
		return end(state, TRUNCATION_FILE_GONE);
	for (uint64_t offset = 0; offset <= fp - current_sp(state); offset += word_size) {
		if (!stack_memory_read(&state->stack, current_sp(state) + offset, word_size, &word))
			return end(state, TRUNCATION_FILE_GONE);

		struct position position = walk_locate(state->walk, word, true);
		if (walk_traits(state->walk, &position) & (SITE_RETURNED_TO | SITE_UNREADABLE))
			return end(state, TRUNCATION_FILE_GONE);
	}
	return caller_by_frame_pointer(state, &caller) ? caller_take(state, &caller)
						       : end(state, TRUNCATION_FILE_GONE);
}

static bool leads_to_entry(struct stack_walk *state, const struct traced_rule *rule)
{
	struct registers caller = state->registers;

	return !rule->may_jump &&
	       traced_rule_apply(state->arch, rule, &state->stack, &caller) == 0 &&
	       fiber_has_no_caller(state, &caller);
}

bool stack_guess_without_cfi(struct stack_walk *state, struct site_rule rule)
{
	enum truncation otherwise = rule.had_malformed_cfi ? TRUNCATION_BAD_CFI : TRUNCATION_NO_CFI;
	struct caller caller;

	if (rule.kind == RULE_INFERRED) {
		state->stack.missed_address = 0;
		if (caller_by_trace(state, &rule.traced, &caller))
			return caller_take(state, &caller);
		if (leads_to_entry(state, &rule.traced))
			return end(state, TRUNCATION_NONE);
		/* The frame pointer may be a caller's, and then going by it would drop a frame. */
		if (state->stack.missed_address - current_sp(state) < STACK_NEIGHBOURHOOD)
			return end(state, stack_memory_miss_reason(&state->stack));
	}

	bool may_be_at_sp = !state->position.is_return && !state->arch->link_register;
	if ((may_be_at_sp && caller_by_slot(state, 0, &caller)) ||
	    scan_for_outermost(state, &caller))
		return caller_take(state, &caller);
	return stack_guess_by_frame_pointer(state, otherwise);
}

bool stack_guess_despite_cfi(struct stack_walk *state, enum truncation otherwise)
{
	struct site_rule rule = site_rule_copy(rule_cache_traced(
		&state->walk->unwinder->rules, state->arch, position_site(&state->position)));
	struct caller caller;

	if (rule.kind == RULE_INFERRED && caller_by_trace(state, &rule.traced, &caller))
		return caller_take(state, &caller);
	if (rule.kind != RULE_INFERRED && fiber_starts_in_stub(state))
		return end(state, TRUNCATION_NONE);
	return end(state, otherwise);
}

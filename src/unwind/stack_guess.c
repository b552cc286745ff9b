#include "unwind/stack_guess.h"

#define MAX_SCANNED_WORDS 64
#define MAX_UNREAD_FRAME_BYTES (4 * KIB)

/* The column of a guessed rule that holds the return address. */
static uint8_t return_column(const struct architecture *arch)
{
	return arch->link_register ? arch->link_register : arch->pc;
}

/* A guess counts only if it goes up the stack, to code that a call returns to. */
static bool try_rule(struct stack_walk *state, const struct compact_rule *rule,
		     unsigned int wanted_traits)
{
	const struct architecture *arch = state->arch;
	struct registers caller = state->registers;

	if (frame_rule_apply_compact(arch, rule, &state->stack, &caller) < 0 ||
	    !makes_progress(state, current_sp(state), caller.values[arch->sp]))
		return false;

	struct position position = walk_locate(state->walk, caller.values[arch->pc], true);
	wanted_traits |= SITE_RETURNED_TO;
	if ((walk_traits(state->walk, &position) & wanted_traits) != wanted_traits)
		return false;
	state->registers = caller;
	state->position = position;
	state->walk->guessed = true;
	return true;
}

static bool try_frame_pointer(struct stack_walk *state)
{
	const struct architecture *arch = state->arch;
	const struct compact_rule rule = {
		.cfa_register = arch->fp,
		.cfa_offset = 2 * arch->word_size,
		.saved = 1U << arch->fp | 1U << return_column(arch),
		.offsets = { (int16_t)(-2 * arch->word_size), (int16_t)-arch->word_size },
		.return_register = return_column(arch),
	};
	uint64_t fp;

	if (!registers_get(&state->registers, arch->fp, &fp) || fp < current_sp(state) ||
	    fp % arch->word_size || !try_rule(state, &rule, 0))
		return false;
	state->sp_is_bound = arch->link_register;
	return true;
}

/* Whether the link register is known to hold a return address that the frame record lacks. */
static bool has_unrecorded_link(struct stack_walk *state, struct position *link)
{
	const struct architecture *arch = state->arch;
	uint64_t lr, recorded = 0;

	if (!arch->link_register || !registers_get(&state->registers, arch->link_register, &lr))
		return false;
	stack_memory_read(&state->stack, state->registers.values[arch->fp] + 8, 8, &recorded);
	*link = walk_locate(state->walk, lr, true);
	return (lr ^ recorded) & state->walk->code_address_mask;
}

/* After a call it points into the function itself, so it counts only if it leads to another file.
 */
static bool try_link_register(struct stack_walk *state)
{
	const struct compact_rule rule = { .cfa_register = state->arch->sp,
					   .return_register = state->arch->link_register };
	const struct code_location *own = &state->position.frame.code;
	struct position link;

	if (!has_unrecorded_link(state, &link) || link.frame.code.kind != CODE_BINARY ||
	    (own->kind == CODE_BINARY && own->binary == link.frame.code.binary) ||
	    !try_rule(state, &rule, 0))
		return false;
	state->sp_is_bound = true;
	return true;
}

static bool try_return_address_at(struct stack_walk *state, int index, unsigned int wanted_traits)
{
	const struct architecture *arch = state->arch;
	const struct compact_rule rule = {
		.cfa_register = arch->sp,
		.cfa_offset = (index + 1) * arch->word_size,
		.saved = 1U << return_column(arch),
		.offsets = { (int16_t)-arch->word_size },
		.return_register = return_column(arch),
	};

	return try_rule(state, &rule, wanted_traits);
}

/*
 * A scan finds stale return addresses as readily as live ones, so it serves for one case only:
 * the first one above sp is in an outermost function. Then no frame can lie in between. This gets
 * past the start routines of a stripped musl, which never return.
 */
static bool try_scan_for_outermost(struct stack_walk *state)
{
	size_t word_size = state->arch->word_size;

	for (int index = 0; index < MAX_SCANNED_WORDS; index++) {
		uint64_t address = current_sp(state) + (size_t)index * word_size;
		uint64_t word;

		if (!stack_memory_read(&state->stack, address, word_size, &word))
			return false;

		struct position position = walk_locate(state->walk, word, true);
		if (walk_traits(state->walk, &position) & (SITE_RETURNED_TO | SITE_UNREADABLE))
			return try_return_address_at(state, index, SITE_OUTERMOST);
	}
	return false;
}

bool stack_guess_by_frame_pointer(struct stack_walk *state, enum truncation otherwise)
{
	uint64_t fp = state->registers.values[state->arch->fp];

	if (try_link_register(state))
		return true;
	state->stack.missed_address = 0;
	if (try_frame_pointer(state))
		return true;

	/* In code without frame pointers, one that points anywhere is no sign of the cap. */
	bool missed_nearby =
		state->stack.missed_address && fp - current_sp(state) < STACK_NEIGHBOURHOOD;
	if (missed_nearby && stack_memory_miss_reason(&state->stack) == TRUNCATION_STACK_CAP)
		otherwise = TRUNCATION_STACK_CAP;
	return end(state, otherwise);
}

bool stack_guess_by_known_record(struct stack_walk *state)
{
	bool had_guessed = state->walk->guessed;

	state->stack.missed_address = 0;
	if (!try_frame_pointer(state))
		return end(state, state->stack.missed_address
					  ? stack_memory_miss_reason(&state->stack)
					  : TRUNCATION_RUNTIME);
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
	struct position link;
	uint64_t fp, word;

	if (try_link_register(state))
		return true;
	if (!registers_get(&state->registers, state->arch->fp, &fp) ||
	    has_unrecorded_link(state, &link) || fp - current_sp(state) > MAX_UNREAD_FRAME_BYTES)
		return end(state, TRUNCATION_FILE_GONE);
	for (uint64_t offset = 0; offset <= fp - current_sp(state); offset += word_size) {
		if (!stack_memory_read(&state->stack, current_sp(state) + offset, word_size, &word))
			return end(state, TRUNCATION_FILE_GONE);

		struct position position = walk_locate(state->walk, word, true);
		if (walk_traits(state->walk, &position) & (SITE_RETURNED_TO | SITE_UNREADABLE))
			return end(state, TRUNCATION_FILE_GONE);
	}
	return try_frame_pointer(state) || end(state, TRUNCATION_FILE_GONE);
}

static bool leads_to_entry(struct stack_walk *state, const struct compact_rule *rule)
{
	struct registers caller = state->registers;

	return frame_rule_apply_compact(state->arch, rule, &state->stack, &caller) == 0 &&
	       is_cleared_by_entry(state, &caller);
}

/* rule is a copy, since checking a guess may evict the original. */
bool stack_guess_without_cfi(struct stack_walk *state, struct site_rule rule)
{
	enum truncation otherwise = rule.had_malformed_cfi ? TRUNCATION_BAD_CFI : TRUNCATION_NO_CFI;

	if (rule.kind == RULE_INFERRED) {
		state->stack.missed_address = 0;
		if (try_rule(state, &rule.compact, 0))
			return true;
		if (leads_to_entry(state, &rule.compact))
			return end(state, TRUNCATION_NONE);
		/* The frame pointer may be a caller's, and then going by it would drop a frame. */
		if (state->stack.missed_address)
			return end(state, stack_memory_miss_reason(&state->stack));
	}
	bool may_be_at_sp = !state->position.is_return && !state->arch->link_register;
	return (may_be_at_sp && try_return_address_at(state, 0, 0)) ||
	       try_scan_for_outermost(state) || stack_guess_by_frame_pointer(state, otherwise);
}

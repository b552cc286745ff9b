#include "unwind/generated_step.h"

#include "unwind/caller.h"
#include "unwind/generated_code.h"
#include "unwind/stack_guess.h"

#define MAX_FRAME_BYTES (16 * KIB)
#define MAX_PROBED_FRAMES 16

/* The code address that lies so many words above sp; CODE_UNMAPPED for any other word. */
static struct position position_in_slot(struct stack_walk *state, size_t index)
{
	size_t word_size = state->arch->word_size;
	uint64_t word = 0;

	stack_memory_read(&state->stack, current_sp(state) + index * word_size, word_size, &word);
	return could_be_code(state, word & state->walk->code_address_mask)
		       ? walk_locate(state->walk, word, true)
		       : (struct position){ .frame.code.kind = CODE_UNMAPPED };
}

static size_t slots_below_record(const struct stack_walk *state)
{
	uint64_t bytes = state->registers.values[state->arch->fp] - current_sp(state);

	return MIN(bytes, MAX_FRAME_BYTES) / state->arch->word_size;
}

static bool may_hide_caller(struct stack_walk *state)
{
	size_t count = slots_below_record(state);

	for (size_t index = 0; index < count; index++) {
		if (position_in_slot(state, index).frame.code.kind != CODE_UNMAPPED)
			return true;
	}
	return caller_has_unrecorded_link(state);
}

enum probe {
	PROBE_STRAYED, /* to where no call is */
	PROBE_STUCK,
	PROBE_PASSED, /* the address */
};

/* Moves a caller on to its own, by CFI. */
static enum probe probe_once(struct stack_walk *state, struct caller *caller)
{
	const struct architecture *arch = state->arch;
	struct registers *registers = &caller->registers;

	if (caller->position.frame.code.kind != CODE_BINARY)
		return PROBE_STUCK;

	const struct site_rule *rule = rule_cache_rule(&state->walk->unwinder->rules, arch,
						       position_site(&caller->position));
	if (rule->kind != RULE_COMPACT ||
	    frame_rule_apply_compact(arch, &rule->compact, &state->stack, registers) < 0)
		return PROBE_STUCK;
	caller->position = walk_locate(state->walk, registers->values[arch->pc], true);
	return walk_traits(state->walk, &caller->position) & SITE_RETURNED_TO ? PROBE_PASSED
									      : PROBE_STRAYED;
}

/* Goes on for a few frames, or until sp has passed that address. */
static enum probe probe(struct stack_walk *state, struct caller *caller, uint64_t address)
{
	for (int i = 0; i < MAX_PROBED_FRAMES; i++) {
		enum probe outcome = probe_once(state, caller);

		if (outcome != PROBE_PASSED || caller->registers.values[state->arch->sp] > address)
			return outcome;
	}
	return PROBE_STUCK;
}

static bool follows_indirect_call(struct stack_walk *state, const struct position *position)
{
	return position->frame.code.kind == CODE_BINARY &&
	       walk_traits(state->walk, position) & SITE_AFTER_INDIRECT_CALL;
}

/* Whether a function that may have called this code could own the record. */
static bool may_skip_native_caller(struct stack_walk *state, const struct caller *by_record)
{
	uint64_t fp = state->registers.values[state->arch->fp];
	size_t count = slots_below_record(state);

	for (size_t index = 0; index < count; index++) {
		struct position position = position_in_slot(state, index);
		struct caller caller;

		if (!follows_indirect_call(state, &position))
			continue;
		/* With a link register, a slot does not tell where the caller's frame starts. */
		if (state->arch->link_register)
			return true;
		if (!caller_by_slot(state, index, &caller))
			continue;

		enum probe outcome = probe(state, &caller, fp);
		if (outcome == PROBE_STUCK ||
		    (outcome == PROBE_PASSED &&
		     caller.position.frame.address == by_record->position.frame.address))
			return true;
	}
	return false;
}

/*
 * False if CFI shows that it is no caller. Else *reach is how far up the stack that could be seen.
 */
static bool could_call(struct stack_walk *state, size_t index, bool has_record,
		       struct caller *caller, uint64_t *reach)
{
	const struct architecture *arch = state->arch;

	if (!caller_by_slot(state, index, caller))
		return false;
	/* The code saves the other registers where it likes, if it uses them. */
	caller->registers.known = UINT64_C(1) << arch->sp | UINT64_C(1) << arch->pc |
				  (uint64_t)has_record << arch->fp;

	struct caller onward = *caller;
	bool strays = probe(state, &onward, UINT64_MAX) == PROBE_STRAYED;

	*reach = onward.registers.values[arch->sp];
	return !strays;
}

/*
 * For code that is gone, or that ends in an indirect jump. Earlier traces have shown which calls
 * enter generated code, and which lead on to compiled code. Any return address here may be stale,
 * so one of the first kind counts only if all others that could be the entry are of the second.
 */
static bool by_known_entry(struct stack_walk *state, bool has_record, struct caller *found)
{
	const struct architecture *arch = state->arch;
	uint64_t end = current_sp(state) + MAX_FRAME_BYTES, reach;
	size_t count = 0;

	for (size_t index = 0; current_sp(state) + index * arch->word_size < end; index++) {
		struct position position = position_in_slot(state, index);
		struct caller caller;

		if (position.frame.code.kind != CODE_BINARY)
			continue;

		enum callee callee = rule_cache_callee(&state->walk->unwinder->rules, arch,
						       position_site(&position));
		if (callee == CALLEE_COMPILED ||
		    (callee == CALLEE_UNKNOWN && !follows_indirect_call(state, &position)) ||
		    !could_call(state, index, has_record, &caller, &reach))
			continue;
		if (callee == CALLEE_UNKNOWN || count++)
			return false;
		*found = caller;
		end = MIN(end, reach);
	}
	return count;
}

/*
 * The true return address is somewhere in reach. If just one can be, nothing need be known of it.
 */
static bool by_lone_entry(struct stack_walk *state, bool has_record, struct caller *found)
{
	bool is_found = false;
	uint64_t reach;

	for (size_t index = 0; index < MAX_FRAME_BYTES / state->arch->word_size; index++) {
		struct position position = position_in_slot(state, index);
		enum code_kind kind = position.frame.code.kind;
		struct caller caller;

		if (kind != CODE_UNMAPPED && kind != CODE_BINARY && !is_found)
			return false;
		if (kind != CODE_BINARY || !could_call(state, index, has_record, &caller, &reach))
			continue;
		/* A direct call may have led to a jump into the code, so none may come first. */
		if (is_found == follows_indirect_call(state, &position))
			return false;
		if (!is_found)
			*found = caller;
		is_found = true;
	}
	return is_found;
}

/* Whether a function that may have called this code lies below that caller. */
static bool passes_possible_entry(struct stack_walk *state, const struct caller *caller)
{
	size_t word_size = state->arch->word_size;
	uint64_t bytes = caller->registers.values[state->arch->sp] - current_sp(state);

	for (size_t index = 0; (index + 1) * word_size < MIN(bytes, MAX_FRAME_BYTES); index++) {
		struct position position = position_in_slot(state, index);

		if (follows_indirect_call(state, &position) &&
		    position.frame.address != caller->position.frame.address)
			return true;
	}
	return false;
}

/* A thread's first function starts compiled code, as does a call that was seen to. */
static bool calls_compiled_code(struct stack_walk *state, const struct position *position)
{
	return position->frame.code.kind == CODE_BINARY &&
	       (walk_traits(state->walk, position) & SITE_OUTERMOST ||
		rule_cache_callee(&state->walk->unwinder->rules, state->arch,
				  position_site(position)) == CALLEE_COMPILED);
}

/* Code with a larger frame than that which ran would lead to the caller of a caller. */
static bool by_trace(struct stack_walk *state, const struct site_rule *rule, struct caller *caller)
{
	/* Past a frame record, only the frame pointer may be exact. */
	return rule->kind == RULE_INFERRED &&
	       (!state->sp_is_bound || rule->traced.sp.base == state->arch->fp) &&
	       caller_by_trace(state, &rule->traced, caller) &&
	       !(passes_possible_entry(state, caller) &&
		 (generated_code_may_be_newer(state->walk, &state->position) ||
		  calls_compiled_code(state, &caller->position)));
}

/* What an earlier copy of the code said is good enough if the frame pointer agrees. */
static bool is_confirmed(struct stack_walk *state, struct caller *by_record)
{
	const struct site_rule *last = generated_code_last_rule(state->walk, &state->position);
	const struct value *pc = last && last->kind == RULE_INFERRED ? &last->traced.pc : NULL;
	struct registers registers = state->registers;
	uint64_t base;

	if (!pc || pc->kind != VALUE_LOADED || !registers_get(&registers, pc->base, &base) ||
	    base + (uint64_t)pc->slot != registers.values[state->arch->fp] + state->arch->word_size)
		return false;
	if (traced_rule_apply(state->arch, &last->traced, &state->stack, &registers) == 0) {
		registers_set(&by_record->registers, state->arch->sp,
			      registers.values[state->arch->sp]);
		by_record->sp_is_bound = false;
	}
	return true;
}

static bool is_enough(struct stack_walk *state, const struct caller *by_record)
{
	/* A compiler's rules may need sp, which a record tells only on x86. */
	return !(by_record->sp_is_bound && by_record->position.frame.code.kind == CODE_BINARY) &&
	       !may_hide_caller(state);
}

static void note_entry(struct stack_walk *state, struct caller caller,
		       const struct caller *by_record)
{
	struct rule_cache *rules = &state->walk->unwinder->rules;

	if (caller.position.frame.code.kind != CODE_BINARY ||
	    (by_record && by_record->position.frame.address == caller.position.frame.address))
		return;
	rule_cache_note_callee(rules, state->arch, position_site(&caller.position),
			       CALLEE_GENERATED);
	for (int i = 0; i < MAX_PROBED_FRAMES && probe_once(state, &caller) == PROBE_PASSED; i++) {
		if (follows_indirect_call(state, &caller.position))
			rule_cache_note_callee(rules, state->arch, position_site(&caller.position),
					       CALLEE_COMPILED);
	}
}

bool generated_step(struct stack_walk *state)
{
	struct caller by_record, caller;
	bool has_record = caller_by_frame_pointer(state, &by_record);

	if (has_record && (is_confirmed(state, &by_record) || is_enough(state, &by_record)))
		return caller_take(state, &by_record);

	struct site_rule rule = generated_code_rule(state->walk, &state->position);

	state->stack.missed_address = 0;
	if (by_trace(state, &rule, &caller)) {
		note_entry(state, caller, has_record ? &by_record : NULL);
		return caller_take(state, &caller);
	}

	uint64_t missed_address = state->stack.missed_address;

	if (caller_by_link_register(state, &caller))
		return caller_take(state, &caller);
	if (has_record && !may_skip_native_caller(state, &by_record))
		return caller_take(state, &by_record);
	/* With a link register, a slot does not tell where the caller's frame starts. */
	if (!state->arch->link_register && by_known_entry(state, has_record, &caller))
		return caller_take(state, &caller);
	if (!state->arch->link_register && by_lone_entry(state, has_record, &caller)) {
		note_entry(state, caller, NULL);
		return caller_take(state, &caller);
	}
	state->stack.missed_address = missed_address;
	if (missed_address && stack_memory_miss_reason(&state->stack) == TRUNCATION_STACK_CAP &&
	    missed_address - current_sp(state) < STACK_NEIGHBOURHOOD)
		return end(state, TRUNCATION_STACK_CAP);
	return has_record ? end(state, TRUNCATION_GENERATED_CODE)
			  : stack_guess_by_frame_pointer(state, TRUNCATION_GENERATED_CODE);
}

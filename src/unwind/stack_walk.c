#include "unwind/stack_walk.h"

#include <errno.h>

#include "unwind/fiber.h"
#include "unwind/generated_step.h"
#include "unwind/runtime_stepper.h"
#include "unwind/stack_guess.h"

/* Takes the registers that CFI has given, with rc from applying it. */
static bool finish_cfi_step(struct stack_walk *state, int rc, uint64_t old_sp, bool is_signal_frame)
{
	if (rc == -ENODATA && state->stack.missed_address)
		return end(state, fiber_ends_with_its_memory(state)
					  ? TRUNCATION_NONE
					  : stack_memory_miss_reason(&state->stack));
	if (rc < 0)
		return end(state, TRUNCATION_BAD_CFI);

	uint64_t sp = current_sp(state);
	uint64_t pc = state->registers.values[state->arch->pc] & state->walk->code_address_mask;
	/* A function without a frame can make a call if it moves the link register to another. */
	bool moved_link = state->arch->link_register && sp == old_sp &&
			  pc - 1 != state->position.frame.address;

	/* A handler may run on a stack of its own. */
	if (is_signal_frame && sp < old_sp && !state->changed_stacks)
		state->changed_stacks = true;
	else if (!(makes_progress(state, old_sp, sp) || moved_link) ||
		 (is_signal_frame && sp == old_sp))
		return end(state, TRUNCATION_BAD_CFI);

	struct position caller = walk_locate(state->walk, pc, !is_signal_frame);
	if (caller.frame.code.kind != CODE_UNMAPPED) {
		state->position = caller;
		return true;
	}
	if (!is_signal_frame && fiber_has_no_caller(state, &state->registers))
		return end(state, TRUNCATION_NONE);
	return end(state, could_be_code(state, pc) ? TRUNCATION_NO_MAPPING : TRUNCATION_BAD_CFI);
}

static bool step_by_compact_rule(struct stack_walk *state, const struct compact_rule *rule)
{
	uint64_t old_sp = current_sp(state);
	int rc = frame_rule_apply_compact(state->arch, rule, &state->stack, &state->registers);

	return finish_cfi_step(state, rc, old_sp, false);
}

/* It is what CFI says of a function that it has been told nothing of. */
static bool says_there_is_no_frame(const struct architecture *arch, const struct compact_rule *rule)
{
	return rule->cfa_register == arch->sp &&
	       rule->cfa_offset == (arch->link_register ? 0 : arch->word_size);
}

static bool step_by_doubtful_rule(struct stack_walk *state, const struct compact_rule *rule)
{
	const struct registers registers = state->registers;

	if (step_by_compact_rule(state, rule))
		return true;
	state->registers = registers;
	return stack_guess_despite_cfi(state, state->outcome);
}

static bool step_in_go(struct stack_walk *state, struct go_rule rule)
{
	state->stack.missed_address = 0;

	enum go_outcome outcome = go_step(&state->go, rule, &state->registers, &state->position);
	if (outcome != GO_FAILED)
		return outcome == GO_STEPPED || end(state, TRUNCATION_NONE);
	if (state->stack.missed_address)
		return end(state, stack_memory_miss_reason(&state->stack));
	return end(state, rule.role >= GO_WRITES_SP ? TRUNCATION_NO_CFI : TRUNCATION_BAD_CFI);
}

/* Whether the function has saved fp, and where: so far from sp, unless it finds it otherwise. */
static bool find_record(const struct architecture *arch, const struct site_rule *rule, bool *by_sp,
			int64_t *offset)
{
	int from_cfa;

	if (rule->kind == RULE_INFERRED) {
		struct value fp = traced_rule_value(&rule->traced, arch->fp);

		*by_sp = rule->traced.sp.base == arch->sp;
		*offset = fp.slot;
		return fp.kind == VALUE_LOADED;
	}
	*by_sp = rule->compact.cfa_register == arch->sp;
	if (!frame_rule_saves(&rule->compact, arch->fp, &from_cfa))
		return false;
	*offset = (int64_t)from_cfa + rule->compact.cfa_offset;
	return true;
}

/* Makes sp exact, or unneeded, by the place of the function's own record in its frame. */
static bool recover_sp(struct stack_walk *state, struct site_rule rule)
{
	const struct architecture *arch = state->arch;
	uint64_t fp, sp = current_sp(state);
	int64_t record_offset = 0;
	bool by_sp;

	if (!registers_get(&state->registers, arch->fp, &fp))
		return false;
	if (rule.kind == RULE_GO) {
		sp = arch->go_sp_by_frame_pointer(arch, rule.go.sp_delta, &state->registers);
	} else if (rule.kind == RULE_COMPACT || rule.kind == RULE_INFERRED) {
		bool has_record = find_record(arch, &rule, &by_sp, &record_offset);

		if (by_sp && !(has_record &&
			       walk_traits(state->walk, &state->position) & SITE_HAS_FRAME_RECORD))
			return false;
		sp = by_sp ? fp - (uint64_t)record_offset : sp;
	} else {
		return false;
	}
	if (sp < current_sp(state))
		return false;
	registers_set(&state->registers, arch->sp, sp);
	state->sp_is_bound = false;
	return true;
}

static bool step_without_sp(struct stack_walk *state, const struct site_rule *rule)
{
	/* Going by the frame pointer of a function that has none would drop a frame. */
	if (rule->kind == RULE_MISSING || rule->kind == RULE_MALFORMED ||
	    (rule->kind == RULE_INFERRED &&
	     traced_rule_value(&rule->traced, state->arch->fp).kind == VALUE_LOADED))
		return stack_guess_by_frame_pointer(state, TRUNCATION_NO_CFI);
	if (rule->kind == RULE_OUTERMOST)
		return end(state, TRUNCATION_NONE);
	return end(state, rule->kind == RULE_UNREADABLE ? TRUNCATION_FILE_GONE : TRUNCATION_NO_CFI);
}

static bool is_child_of_clone(const struct stack_walk *state, const struct site_rule *rule)
{
	uint64_t result;

	return rule->after_clone &&
	       registers_get(&state->registers, state->arch->syscall_result, &result) &&
	       result == 0;
}

static bool step_in_binary(struct stack_walk *state)
{
	const struct architecture *arch = state->arch;
	struct rule_cache *rules = &state->walk->unwinder->rules;
	struct code_site site = position_site(&state->position);
	const struct site_rule *rule = rule_cache_rule(rules, arch, site);
	const struct cfi_row *row;
	int rc;

	if (is_child_of_clone(state, rule))
		return end(state, TRUNCATION_NONE);
	if (rule->kind == RULE_PLANTED) {
		state->walk->unwinder->frames.count--; /* it has called nothing */
		return end(state, TRUNCATION_NONE);
	}
	if (state->sp_is_bound) {
		bool recovered = recover_sp(state, site_rule_copy(rule));

		rule = rule_cache_rule(rules, arch, site);
		if (!recovered)
			return step_without_sp(state, rule);
	}

	uint64_t old_sp = current_sp(state);
	switch (rule->kind) {
	case RULE_COMPACT:
		return says_there_is_no_frame(arch, &rule->compact)
			       ? step_by_doubtful_rule(state, &rule->compact)
			       : step_by_compact_rule(state, &rule->compact);
	case RULE_ROW:
	case RULE_SIGNAL_FRAME:
		row = rule_cache_row(rules, arch, site);
		if (!row)
			return end(state, TRUNCATION_FILE_GONE);
		if (row->signal_frame)
			walk_mark_signal_return(state->walk, &state->position);
		rc = frame_rule_apply_row(arch, row, &state->stack, &state->registers);
		return finish_cfi_step(state, rc, old_sp, row->signal_frame);
	case RULE_GO:
		return step_in_go(state, rule->go);
	case RULE_OUTERMOST:
		return end(state, TRUNCATION_NONE);
	case RULE_UNREADABLE:
		return end(state, TRUNCATION_FILE_GONE);
	default:
		return stack_guess_without_cfi(state, site_rule_copy(rule));
	}
}

/* Moves to the caller, or returns false and sets the outcome. */
static bool step(struct stack_walk *state)
{
	switch (state->position.frame.code.kind) {
	case CODE_BINARY:
		return step_in_binary(state);
	case CODE_ANONYMOUS:
		return generated_step(state);
	case CODE_FILE_GONE:
		return stack_guess_without_file(state);
	default:
		return end(state, TRUNCATION_NO_MAPPING);
	}
}

static void return_from_runtime(struct stack_walk *state, bool is_generated)
{
	uint64_t pc = state->registers.values[state->arch->pc];

	state->sp_is_bound = false;
	if (is_generated)
		state->position =
			(struct position){ { .address = pc - 1, .code.kind = CODE_ANONYMOUS },
					   true };
	else
		state->position = walk_locate(state->walk, pc, true);
}

static bool add_frame_and_step(struct stack_walk *state)
{
	struct runtime_step offer = { .walk = state->walk,
				      .stack = &state->stack,
				      .registers = &state->registers,
				      .position = state->position };

	switch (runtime_step_offer(&offer)) {
	case RUNTIME_STEPPED:
		return_from_runtime(state, offer.caller_is_generated);
		return true;
	case RUNTIME_HAS_RECORD:
		return stack_guess_by_known_record(state);
	case RUNTIME_STOPPED:
		return end(state, offer.truncation);
	default:
		state->position.frame.sp = current_sp(state);
		if (!walk_add_frame(state->walk, &state->position))
			return end(state, TRUNCATION_DEPTH_LIMIT);
		return step(state);
	}
}

enum truncation stack_walk(struct walk *walk)
{
	const struct architecture *arch = walk->arch;
	struct stack_walk state = { .walk = walk, .arch = arch, .stack.sample = walk->sample };

	for (unsigned int number = 0; number <= arch->pc; number++) {
		uint64_t value = walk->sample->registers[number];

		registers_set(&state.registers, number,
			      arch->word_size == 4 ? (uint32_t)value : value);
	}
	state.go = (struct go_stepper){ .walk = walk, .stack = &state.stack };
	state.position = walk_locate(walk, state.registers.values[arch->pc], false);
	while (add_frame_and_step(&state))
		;
	walk->missed_address = state.stack.missed_address;
	return state.outcome;
}

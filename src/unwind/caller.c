#include "unwind/caller.h"

#include "unwind/generated_code.h"

#define MAX_JUMPS 4

/* The column of a guessed rule that holds the return address. */
static uint8_t return_column(const struct architecture *arch)
{
	return arch->link_register ? arch->link_register : arch->pc;
}

static bool settle(struct stack_walk *state, struct caller *caller)
{
	const struct architecture *arch = state->arch;

	if (!makes_progress(state, current_sp(state), caller->registers.values[arch->sp]))
		return false;
	caller->position = walk_locate(state->walk, caller->registers.values[arch->pc], true);
	return walk_traits(state->walk, &caller->position) & SITE_RETURNED_TO;
}

static bool by_rule(struct stack_walk *state, const struct compact_rule *rule,
		    struct caller *caller)
{
	*caller = (struct caller){ .registers = state->registers };
	return frame_rule_apply_compact(state->arch, rule, &state->stack, &caller->registers) ==
		       0 &&
	       settle(state, caller);
}

bool caller_by_frame_pointer(struct stack_walk *state, struct caller *caller)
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
	    fp % arch->word_size || !by_rule(state, &rule, caller))
		return false;
	caller->sp_is_bound = arch->link_register;
	return true;
}

bool caller_has_unrecorded_link(struct stack_walk *state)
{
	const struct architecture *arch = state->arch;
	uint64_t lr, recorded = 0;

	if (!arch->link_register || !registers_get(&state->registers, arch->link_register, &lr))
		return false;
	stack_memory_read(&state->stack, state->registers.values[arch->fp] + 8, 8, &recorded);
	return (lr ^ recorded) & state->walk->code_address_mask;
}

/*
 * After a call it points into the function itself, so it counts only if it leads to another file.
 */
bool caller_by_link_register(struct stack_walk *state, struct caller *caller)
{
	const struct compact_rule rule = { .cfa_register = state->arch->sp,
					   .return_register = state->arch->link_register };
	const struct code_location *own = &state->position.frame.code;
	const struct code_location *link = &caller->position.frame.code;

	if (!caller_has_unrecorded_link(state) || !by_rule(state, &rule, caller))
		return false;
	caller->sp_is_bound = true;
	return link->kind == CODE_BINARY &&
	       !(own->kind == CODE_BINARY && own->binary == link->binary);
}

bool caller_by_slot(struct stack_walk *state, size_t index, struct caller *caller)
{
	const struct architecture *arch = state->arch;
	const struct compact_rule rule = {
		.cfa_register = arch->sp,
		.cfa_offset = (int32_t)(index + 1) * arch->word_size,
		.saved = 1U << return_column(arch),
		.offsets = { (int16_t)-arch->word_size },
		.return_register = return_column(arch),
	};

	return by_rule(state, &rule, caller);
}

static bool is_return(struct stack_walk *state, const struct traced_rule *rule,
		      struct caller *caller)
{
	if (!settle(state, caller))
		return false;
	if (caller->position.frame.code.kind != CODE_ANONYMOUS)
		return !rule->may_jump ||
		       !(walk_traits(state->walk, &caller->position) & SITE_STARTS_FUNCTION);
	/* It gets the benefit of the doubt, unless the trace has been reading such code anyway. */
	return state->position.frame.code.kind != CODE_ANONYMOUS ||
	       generated_code_follows_call(state->walk, caller->position.frame.address + 1);
}

static struct site_rule rule_at(struct walk *walk, uint64_t pc)
{
	struct position position = walk_locate(walk, pc, false);

	if (position.frame.code.kind == CODE_ANONYMOUS)
		return generated_code_rule(walk, &position);
	if (position.frame.code.kind != CODE_BINARY)
		return (struct site_rule){ .kind = RULE_MISSING };
	return site_rule_copy(
		rule_cache_rule(&walk->unwinder->rules, walk->arch, position_site(&position)));
}

bool caller_by_trace(struct stack_walk *state, const struct traced_rule *rule,
		     struct caller *caller)
{
	const struct architecture *arch = state->arch;
	struct registers *registers = &caller->registers;
	struct site_rule next;

	*caller = (struct caller){ .registers = state->registers };
	for (int jumps = 0; jumps <= MAX_JUMPS; jumps++) {
		if (traced_rule_apply(arch, rule, &state->stack, registers) < 0)
			return false;
		if (is_return(state, rule, caller)) {
			if (arch->link_register)
				registers_forget(registers, arch->link_register);
			return true;
		}
		if (!rule->may_jump)
			return false;

		/* The function goes on there, or has made a tail call. */
		next = rule_at(state->walk, registers->values[arch->pc]);
		if (next.kind != RULE_INFERRED)
			return next.kind == RULE_COMPACT &&
			       frame_rule_apply_compact(arch, &next.compact, &state->stack,
							registers) == 0 &&
			       settle(state, caller);
		rule = &next.traced;
	}
	return false;
}

bool caller_take(struct stack_walk *state, const struct caller *caller)
{
	state->registers = caller->registers;
	state->position = caller->position;
	state->sp_is_bound = caller->sp_is_bound;
	state->walk->guessed = true;
	return true;
}

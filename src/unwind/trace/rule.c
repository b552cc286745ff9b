#include "unwind/trace/rule.h"

#include <errno.h>

static const struct value unknown;

static bool can_be_had(struct value value)
{
	return value.kind >= VALUE_FIRST;
}

static void set_value(struct traced_rule *rule, unsigned int number, struct value value)
{
	int count = __builtin_popcount(rule->restored);

	if (value_is_first(value, number))
		return;
	if (!can_be_had(value) || count == TRACED_MAX_RESTORED) {
		rule->lost |= 1U << number;
		return;
	}
	rule->restored |= 1U << number;
	rule->values[count] = value;
}

static bool is_carried(const struct architecture *arch, unsigned int number)
{
	return number < arch->pc && number != arch->sp;
}

bool traced_rule_from_exit(const struct architecture *arch, const struct trace_values *values,
			   struct value target, struct traced_rule *rule)
{
	struct value sp = values->registers[arch->sp];

	if (!can_be_had(sp) || !can_be_had(target) ||
	    (value_is_akin(sp, value_first(arch->sp)) && sp.offset < 0))
		return false;
	*rule = (struct traced_rule){ .sp = sp, .pc = target };
	for (unsigned int number = 0; number < TRACE_REGISTERS; number++) {
		struct value value = values->registers[number];

		if (!is_carried(arch, number))
			continue;
		/* Assembly may keep any register over a call, but it restores only these. */
		if (!(arch->preserved >> number & 1) && !value_is_first(value, number))
			value = unknown;
		set_value(rule, number, value);
	}
	return true;
}

/* A register that holds an address in the frame, by which all else is found. */
struct anchor {
	unsigned int number;
	int32_t offset; /* from the first sp */
};

static bool find_anchor(const struct architecture *arch, const struct trace_values *values,
			struct anchor *anchor)
{
	const uint32_t choices[] = { 1U << arch->sp, 1U << arch->fp, arch->preserved };

	for (size_t i = 0; i < ARRAY_SIZE(choices); i++) {
		for (uint32_t left = choices[i]; left; left &= left - 1) {
			unsigned int number = __builtin_ctz(left);

			*anchor = (struct anchor){ number, values->registers[number].offset };
			if (value_is_akin(values->registers[number], value_first(arch->sp)))
				return anchor->offset <= 0;
		}
	}
	return false;
}

/* The stack comes first: the program may have taken another path, which changed the register. */
static struct value find_first(const struct architecture *arch, const struct trace_values *values,
			       struct anchor anchor, unsigned int number)
{
	struct value sp = values->registers[arch->sp];

	for (size_t i = 0; i < values->store_count; i++) {
		struct value address = values->stores[i].address;
		bool is_popped = value_is_akin(address, sp) && address.offset < sp.offset;

		if (value_is_first(values->stores[i].value, number) && !is_popped &&
		    value_is_akin(address, value_first(arch->sp)))
			return (struct value){ VALUE_LOADED, anchor.number,
					       address.offset - anchor.offset, 0 };
	}
	return value_is_first(values->registers[number], number) ? value_first(number) : unknown;
}

bool traced_rule_from_start(const struct architecture *arch, const struct trace_values *values,
			    struct traced_rule *rule)
{
	struct anchor anchor;

	if (!find_anchor(arch, values, &anchor))
		return false;

	struct value first_sp = value_plus(value_first(anchor.number), -(int64_t)anchor.offset);

	*rule = (struct traced_rule){ .sp = first_sp };
	if (arch->link_register) {
		rule->pc = find_first(arch, values, anchor, arch->link_register);
	} else {
		rule->pc = (struct value){ VALUE_LOADED, anchor.number, first_sp.offset, 0 };
		rule->sp = value_plus(first_sp, arch->word_size);
	}
	for (unsigned int number = 0; number < TRACE_REGISTERS; number++) {
		if (is_carried(arch, number))
			set_value(rule, number,
				  arch->preserved >> number & 1
					  ? find_first(arch, values, anchor, number)
					  : unknown);
	}
	return can_be_had(rule->pc) && can_be_had(rule->sp);
}

struct value traced_rule_value(const struct traced_rule *rule, unsigned int number)
{
	if (rule->restored >> number & 1)
		return rule->values[__builtin_popcount(rule->restored & ((1U << number) - 1))];
	return rule->lost >> number & 1 ? unknown : value_first(number);
}

static bool evaluate(const struct architecture *arch, struct value value,
		     const struct registers *registers, struct stack_memory *stack,
		     uint64_t *result)
{
	uint64_t mask = UINT64_MAX >> (64 - 8 * arch->word_size), word;

	if (!registers_get(registers, value.base, &word))
		return false;
	if (value.kind >= VALUE_LOADED &&
	    !stack_memory_read(stack, (word + (uint64_t)value.slot) & mask, arch->word_size, &word))
		return false;
	*result = (word + (uint64_t)value.offset) & mask;
	return value.kind != VALUE_LOADED_TWICE ||
	       stack_memory_read(stack, *result, arch->word_size, result);
}

int traced_rule_apply(const struct architecture *arch, const struct traced_rule *rule,
		      struct stack_memory *stack, struct registers *registers)
{
	const struct registers callee = *registers;
	const struct value *value = rule->values;
	uint64_t result;

	registers->known &= ~(uint64_t)(rule->lost | rule->restored);
	if (!evaluate(arch, rule->sp, &callee, stack, &registers->values[arch->sp]) ||
	    !evaluate(arch, rule->pc, &callee, stack, &registers->values[arch->pc]))
		return -ENODATA;

	uint64_t missed_address = stack->missed_address;
	for (uint32_t left = rule->restored; left; left &= left - 1) {
		if (evaluate(arch, *value++, &callee, stack, &result))
			registers_set(registers, __builtin_ctz(left), result);
	}
	stack->missed_address = missed_address;
	return 0;
}

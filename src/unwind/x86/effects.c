#include "unwind/x86/effects.h"

#include "unwind/x86/writes.h"

/* The extensions of opcodes 81 and 83. */
enum arithmetic {
	ARITHMETIC_ADD = 0,
	ARITHMETIC_SUB = 5,
};

struct effect {
	struct trace_values *values;
	const struct x86_instruction *instruction;
	int word_size;
};

static const struct value unknown;

static unsigned int dwarf_number(uint8_t reg, int word_size)
{
	return word_size == 8 ? x86_dwarf_number(reg) : reg;
}

static struct value get(const struct trace_values *values, uint8_t reg, int word_size)
{
	return reg == X86_NO_REGISTER ? unknown : values->registers[dwarf_number(reg, word_size)];
}

static struct value address_of(const struct trace_values *values,
			       const struct x86_instruction *instruction, int word_size)
{
	return value_plus(get(values, instruction->base, word_size), instruction->displacement);
}

struct value x86_operand(const struct trace_values *values,
			 const struct x86_instruction *instruction, int word_size)
{
	if (instruction->rm != X86_NO_REGISTER)
		return get(values, instruction->rm, word_size);
	return trace_values_load(values, address_of(values, instruction, word_size));
}

static void set(const struct effect *effect, uint8_t reg, struct value value)
{
	effect->values->registers[dwarf_number(reg, effect->word_size)] = value;
}

static void set_operand(const struct effect *effect, struct value value)
{
	const struct x86_instruction *instruction = effect->instruction;

	if (instruction->rm != X86_NO_REGISTER)
		set(effect, instruction->rm, value);
	else
		trace_values_store(effect->values,
				   address_of(effect->values, instruction, effect->word_size),
				   value);
}

static void push(const struct effect *effect, struct value value)
{
	struct value *sp = &effect->values->registers[effect->values->sp];

	*sp = value_plus(*sp, -effect->word_size);
	trace_values_store(effect->values, *sp, value);
}

struct value x86_pop(struct trace_values *values, int word_size)
{
	struct value *sp = &values->registers[values->sp];
	struct value value = trace_values_load(values, *sp);

	*sp = value_plus(*sp, word_size);
	return value;
}

static bool apply_push_or_pop(const struct effect *effect)
{
	const struct x86_instruction *instruction = effect->instruction;
	struct trace_values *values = effect->values;
	int word_size = effect->word_size;

	switch (instruction->opcode) {
	case 0x50 ... 0x57:
		push(effect, get(values, instruction->reg, word_size));
		return true;
	case 0x58 ... 0x5f:
		set(effect, instruction->reg, x86_pop(values, word_size));
		return true;
	case 0x68: /* an immediate, or the flags */
	case 0x6a:
	case 0x9c:
		push(effect, unknown);
		return true;
	case 0x9d:
		x86_pop(values, word_size);
		return true;
	case 0x8f:
		set_operand(effect, x86_pop(values, word_size));
		return true;
	case 0xff:
		if (instruction->extension == 6)
			push(effect, x86_operand(values, instruction, word_size));
		return instruction->extension == 6;
	case 0xc9: /* leave */
		set(effect, X86_SP, get(values, X86_BP, word_size));
		set(effect, X86_BP, x86_pop(values, word_size));
		return true;
	default:
		return false;
	}
}

static bool apply_immediate(const struct effect *effect, struct value operand)
{
	const struct x86_instruction *instruction = effect->instruction;

	if (instruction->extension == ARITHMETIC_ADD)
		set_operand(effect, value_plus(operand, instruction->immediate));
	else if (instruction->extension == ARITHMETIC_SUB)
		set_operand(effect, value_plus(operand, -instruction->immediate));
	else
		return false;
	return true;
}

static bool apply_to_words(const struct effect *effect)
{
	const struct x86_instruction *instruction = effect->instruction;
	struct trace_values *values = effect->values;
	int word_size = effect->word_size;
	struct value in_reg = get(values, instruction->reg, word_size);

	switch (instruction->opcode) {
	case 0x89: /* mov from reg */
		set_operand(effect, in_reg);
		return true;
	case 0x8b: /* mov to reg */
		set(effect, instruction->reg, x86_operand(values, instruction, word_size));
		return true;
	case 0x8d: /* lea */
		set(effect, instruction->reg, address_of(values, instruction, word_size));
		return true;
	case 0x87: { /* xchg */
		struct value operand = x86_operand(values, instruction, word_size);

		set_operand(effect, in_reg);
		set(effect, instruction->reg, operand);
		return true;
	}
	case 0x81:
	case 0x83:
		return apply_immediate(effect, x86_operand(values, instruction, word_size));
	default:
		return false;
	}
}

void x86_apply(struct trace_values *values, const struct x86_instruction *instruction,
	       int word_size)
{
	const struct effect effect = { values, instruction, word_size };

	if (instruction->map == 0 &&
	    (apply_push_or_pop(&effect) || (instruction->is_word_sized && apply_to_words(&effect))))
		return;
	for (unsigned int left = x86_written_registers(instruction); left; left &= left - 1)
		set(&effect, __builtin_ctz(left), unknown);
}

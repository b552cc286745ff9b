#include "binary/cfi/program.h"

#include <errno.h>

#define INSTRUCTION_BUDGET 100000
#define ROW_COPY_COST 4
#define MAX_REMEMBERED_ROWS 8

/* DWARF 5, section 7.24. The last three keep an operand in their low six bits. */
enum opcode {
	CFA_NOP = 0x00,
	CFA_SET_LOC = 0x01,
	CFA_ADVANCE_LOC1 = 0x02,
	CFA_ADVANCE_LOC2 = 0x03,
	CFA_ADVANCE_LOC4 = 0x04,
	CFA_OFFSET_EXTENDED = 0x05,
	CFA_RESTORE_EXTENDED = 0x06,
	CFA_UNDEFINED = 0x07,
	CFA_SAME_VALUE = 0x08,
	CFA_REGISTER = 0x09,
	CFA_REMEMBER_STATE = 0x0a,
	CFA_RESTORE_STATE = 0x0b,
	CFA_DEF_CFA = 0x0c,
	CFA_DEF_CFA_REGISTER = 0x0d,
	CFA_DEF_CFA_OFFSET = 0x0e,
	CFA_DEF_CFA_EXPRESSION = 0x0f,
	CFA_EXPRESSION = 0x10,
	CFA_OFFSET_EXTENDED_SF = 0x11,
	CFA_DEF_CFA_SF = 0x12,
	CFA_DEF_CFA_OFFSET_SF = 0x13,
	CFA_VAL_OFFSET = 0x14,
	CFA_VAL_OFFSET_SF = 0x15,
	CFA_VAL_EXPRESSION = 0x16,
	CFA_AARCH64_NEGATE_RA_STATE = 0x2d,
	CFA_GNU_ARGS_SIZE = 0x2e,
	CFA_GNU_NEGATIVE_OFFSET_EXTENDED = 0x2f,
	CFA_ADVANCE_LOC = 0x40,
	CFA_OFFSET = 0x80,
	CFA_RESTORE = 0xc0,
};

/* Every fault makes `code` fail, which ends the run. */
struct machine {
	const struct fde *fde;
	struct cursor code;
	uint64_t location, target;
	int budget;
	struct cfi_row *row;
	struct cfi_row initial;
	struct cfi_row *remembered; /* MAX_REMEMBERED_ROWS, left uninitialised for their size */
	size_t remembered_count;
};

static int32_t scale(struct machine *machine, int64_t value, int64_t factor)
{
	int32_t product;

	if (__builtin_mul_overflow(value, factor, &product))
		cursor_fail(&machine->code);
	return product;
}

static int32_t read_plain_offset(struct machine *machine)
{
	return scale(machine, (int64_t)cursor_uleb(&machine->code), 1);
}

static int32_t read_factored_offset(struct machine *machine, bool is_signed)
{
	struct cursor *code = &machine->code;
	int64_t value = is_signed ? cursor_sleb(code) : (int64_t)cursor_uleb(code);

	return scale(machine, value, machine->fde->cie.data_alignment);
}

/* One that we do not track stays out of range, and so is never known. */
static uint8_t read_register(struct machine *machine)
{
	uint64_t number = cursor_uleb(&machine->code);

	return (uint8_t)MIN(number, CFI_MAX_REGISTERS);
}

static struct cfi_rule read_expression(struct machine *machine, enum cfi_rule_kind kind)
{
	struct cursor bytes = cursor_take(&machine->code, cursor_uleb(&machine->code));

	if (bytes.left > UINT16_MAX)
		cursor_fail(&machine->code);
	return (struct cfi_rule){ .kind = kind,
				  .expression = bytes.pos,
				  .expression_size = (uint16_t)bytes.left };
}

static struct cfi_rule offset_rule(enum cfi_rule_kind kind, int32_t offset)
{
	return (struct cfi_rule){ .kind = kind, .offset = offset };
}

static struct cfi_rule read_rule(struct machine *machine, uint8_t opcode, uint8_t number)
{
	switch (opcode) {
	case CFA_OFFSET:
	case CFA_OFFSET_EXTENDED:
		return offset_rule(CFI_AT_OFFSET, read_factored_offset(machine, false));
	case CFA_OFFSET_EXTENDED_SF:
		return offset_rule(CFI_AT_OFFSET, read_factored_offset(machine, true));
	case CFA_GNU_NEGATIVE_OFFSET_EXTENDED:
		return offset_rule(CFI_AT_OFFSET,
				   scale(machine, read_factored_offset(machine, false), -1));
	case CFA_VAL_OFFSET:
		return offset_rule(CFI_IS_OFFSET, read_factored_offset(machine, false));
	case CFA_VAL_OFFSET_SF:
		return offset_rule(CFI_IS_OFFSET, read_factored_offset(machine, true));
	case CFA_RESTORE:
	case CFA_RESTORE_EXTENDED:
		return number < CFI_MAX_REGISTERS ? machine->initial.registers[number]
						  : offset_rule(CFI_UNCHANGED, 0);
	case CFA_UNDEFINED:
		return offset_rule(CFI_UNDEFINED, 0);
	case CFA_SAME_VALUE:
		return offset_rule(CFI_UNCHANGED, 0);
	case CFA_REGISTER:
		return (struct cfi_rule){ .kind = CFI_IS_REGISTER,
					  .base_register = read_register(machine) };
	case CFA_EXPRESSION:
		return read_expression(machine, CFI_AT_EXPRESSION);
	case CFA_VAL_EXPRESSION:
		return read_expression(machine, CFI_IS_EXPRESSION);
	default:
		cursor_fail(&machine->code);
		return offset_rule(CFI_UNDEFINED, 0);
	}
}

static void set_register(struct machine *machine, uint8_t opcode, uint8_t number)
{
	struct cfi_rule rule = read_rule(machine, opcode, number);

	if (number < CFI_MAX_REGISTERS)
		machine->row->registers[number] = rule;
}

/* Hand-written code goes from an expression back to a register and expects the old offset. */
static bool run_cfa_instruction(struct machine *machine, uint8_t opcode)
{
	struct cfi_rule *cfa = &machine->row->cfa;
	int32_t old_offset = cfa->offset;

	if (opcode == CFA_DEF_CFA || opcode == CFA_DEF_CFA_SF || opcode == CFA_DEF_CFA_REGISTER) {
		cfa->kind = CFI_IS_REGISTER;
		cfa->base_register = read_register(machine);
	}
	switch (opcode) {
	case CFA_DEF_CFA:
	case CFA_DEF_CFA_OFFSET:
		cfa->offset = read_plain_offset(machine);
		return true;
	case CFA_DEF_CFA_SF:
	case CFA_DEF_CFA_OFFSET_SF:
		cfa->offset = read_factored_offset(machine, true);
		return true;
	case CFA_DEF_CFA_EXPRESSION:
		*cfa = read_expression(machine, CFI_IS_EXPRESSION);
		cfa->offset = old_offset;
		return true;
	default:
		return opcode == CFA_DEF_CFA_REGISTER;
	}
}

static void advance(struct machine *machine, uint64_t delta)
{
	if (__builtin_mul_overflow(delta, machine->fde->cie.code_alignment, &delta) ||
	    __builtin_add_overflow(machine->location, delta, &machine->location))
		cursor_fail(&machine->code);
}

static void remember_row(struct machine *machine)
{
	machine->budget -= ROW_COPY_COST;
	if (machine->remembered_count == MAX_REMEMBERED_ROWS)
		cursor_fail(&machine->code);
	else
		machine->remembered[machine->remembered_count++] = *machine->row;
}

static void restore_row(struct machine *machine)
{
	if (machine->remembered_count == 0)
		cursor_fail(&machine->code);
	else
		*machine->row = machine->remembered[--machine->remembered_count];
}

static void run_instruction(struct machine *machine)
{
	struct cursor *code = &machine->code;
	uint8_t byte = cursor_u8(code);
	uint8_t opcode = byte & 0xc0 ?: byte;

	switch (opcode) {
	case CFA_NOP:
		break;
	case CFA_ADVANCE_LOC:
		advance(machine, byte & 0x3f);
		break;
	case CFA_ADVANCE_LOC1:
	case CFA_ADVANCE_LOC2:
	case CFA_ADVANCE_LOC4:
		advance(machine, cursor_uint(code, 1U << (opcode - CFA_ADVANCE_LOC1)));
		break;
	case CFA_SET_LOC:
		machine->location = cfi_read_pointer(code, machine->fde->cie.address_encoding,
						     &machine->fde->pointers);
		break;
	case CFA_REMEMBER_STATE:
		remember_row(machine);
		break;
	case CFA_RESTORE_STATE:
		restore_row(machine);
		break;
	case CFA_AARCH64_NEGATE_RA_STATE:
		machine->row->return_address_signed = !machine->row->return_address_signed;
		break;
	case CFA_GNU_ARGS_SIZE:
		cursor_uleb(code);
		break;
	case CFA_OFFSET:
	case CFA_RESTORE:
		set_register(machine, opcode, byte & 0x3f);
		break;
	default:
		if (!run_cfa_instruction(machine, opcode))
			set_register(machine, opcode, read_register(machine));
	}
}

static bool run(struct machine *machine, struct cursor code)
{
	machine->code = code;
	while (machine->code.left && machine->location <= machine->target) {
		if (--machine->budget < 0)
			return false;
		run_instruction(machine);
	}
	return !machine->code.failed;
}

int cfi_program_run(const struct fde *fde, uint64_t elf_vaddr, struct cfi_row *row)
{
	*row = (struct cfi_row){ .return_register = fde->cie.return_register,
				 .signal_frame = fde->cie.signal_frame,
				 .function_vaddr = fde->start_vaddr,
				 .function_bytes = fde->size };

	struct cfi_row remembered[MAX_REMEMBERED_ROWS];
	struct machine machine = { .fde = fde,
				   .remembered = remembered,
				   .location = fde->start_vaddr,
				   .target = elf_vaddr,
				   .budget = INSTRUCTION_BUDGET,
				   .row = row };
	if (!run(&machine, fde->cie.instructions))
		return -EINVAL;
	machine.initial = *row;
	if (!run(&machine, fde->instructions))
		return -EINVAL;

	if (row->cfa.kind != CFI_UNCHANGED)
		return 0;
	/* Only an outermost function can do without a CFA. It gets one that is never known. */
	row->cfa = (struct cfi_rule){ .kind = CFI_IS_REGISTER, .base_register = CFI_MAX_REGISTERS };
	return row->registers[row->return_register].kind == CFI_UNDEFINED ? 0 : -EINVAL;
}

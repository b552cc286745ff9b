#include "unwind/x86/frame.h"

/* The extensions of opcodes 81 and 83, and the high bits of those below 40. */
enum arithmetic {
	ARITHMETIC_ADD = 0,
	ARITHMETIC_SUB = 5,
	ARITHMETIC_CMP = 7,
};

static const struct x86_place unknown;

static bool is_same_place(struct x86_place a, struct x86_place b)
{
	return a.base != X86_PLACE_UNKNOWN && a.base == b.base && a.offset == b.offset;
}

static struct x86_place register_plus(const struct x86_frame *frame, uint8_t reg, int64_t offset)
{
	if (reg != X86_SP && reg != X86_BP)
		return unknown;

	struct x86_place place = reg == X86_SP ? frame->sp : frame->bp;
	place.offset += offset;
	return place;
}

static void set_register(struct x86_frame *frame, uint8_t reg, struct x86_place value)
{
	if (reg == X86_BP)
		frame->bp = value;
	if (reg != X86_SP)
		return;
	frame->sp = value;
	if (value.base == frame->saved_bp.slot.base && value.offset > frame->saved_bp.slot.offset)
		frame->saved_bp.slot = unknown;
}

static void store(struct x86_frame *frame, uint8_t reg, struct x86_place slot)
{
	if (reg != X86_BP || frame->saved_bp.slot.base != X86_PLACE_UNKNOWN)
		return;
	frame->saved_bp.slot = slot;
	frame->saved_bp.value = frame->bp;
	frame->saved_bp.loaded_from = frame->bp_loaded_from;
}

static void load(struct x86_frame *frame, uint8_t reg, struct x86_place slot)
{
	set_register(frame, reg, unknown);
	if (reg != X86_BP)
		return;
	if (is_same_place(slot, frame->saved_bp.slot)) {
		frame->bp = frame->saved_bp.value;
		frame->bp_loaded_from = frame->saved_bp.loaded_from;
	} else {
		frame->bp_loaded_from = slot;
	}
}

static void push(struct x86_frame *frame, uint8_t reg, int word_size)
{
	frame->sp.offset -= word_size;
	store(frame, reg, frame->sp);
}

static void pop(struct x86_frame *frame, uint8_t reg, int word_size)
{
	struct x86_place slot = frame->sp;

	load(frame, reg, slot);
	set_register(frame, X86_SP, register_plus(frame, X86_SP, word_size));
}

static bool apply_push_or_pop(struct x86_frame *frame, const struct x86_instruction *instruction,
			      int word_size)
{
	switch (instruction->opcode) {
	case 0x50 ... 0x57:
		push(frame, instruction->reg, word_size);
		return true;
	case 0x58 ... 0x5f:
		pop(frame, instruction->reg, word_size);
		return true;
	case 0x68: /* an immediate, or the flags */
	case 0x6a:
	case 0x9c:
		push(frame, X86_NO_REGISTER, word_size);
		return true;
	case 0x8f: /* to memory, or the flags */
	case 0x9d:
		pop(frame, instruction->rm, word_size);
		return true;
	case 0xff:
		if (instruction->extension == 6)
			push(frame, instruction->rm, word_size);
		return true;
	case 0xc8: /* enter */
		frame->sp = frame->bp = unknown;
		return true;
	case 0xc9: /* leave */
		frame->sp = frame->bp;
		pop(frame, X86_BP, word_size);
		return true;
	default:
		return false;
	}
}

static void apply_immediate(struct x86_frame *frame, const struct x86_instruction *instruction)
{
	uint8_t target = instruction->rm;

	if (instruction->extension == ARITHMETIC_ADD)
		set_register(frame, target, register_plus(frame, target, instruction->immediate));
	else if (instruction->extension == ARITHMETIC_SUB)
		set_register(frame, target, register_plus(frame, target, -instruction->immediate));
	else if (instruction->extension != ARITHMETIC_CMP)
		set_register(frame, target, unknown);
}

/* Other writes to bp are missed. That is safe: a function that makes one restores bp later. */
void x86_frame_apply(struct x86_frame *frame, const struct x86_instruction *instruction,
		     int word_size)
{
	if (instruction->map != 0 || apply_push_or_pop(frame, instruction, word_size) ||
	    !instruction->is_word_sized)
		return;

	uint8_t opcode = instruction->opcode, reg = instruction->reg, rm = instruction->rm;
	struct x86_place memory =
		register_plus(frame, instruction->base, instruction->displacement);

	switch (opcode) {
	case 0x89: /* mov from reg */
		store(frame, reg, memory);
		set_register(frame, rm, register_plus(frame, reg, 0));
		break;
	case 0x8b: /* mov to reg */
		if (rm == X86_NO_REGISTER)
			load(frame, reg, memory);
		else
			set_register(frame, reg, register_plus(frame, rm, 0));
		break;
	case 0x8d: /* lea */
		set_register(frame, reg, memory);
		break;
	case 0x87: /* xchg */
		set_register(frame, reg, unknown);
		set_register(frame, rm, unknown);
		break;
	case 0x81:
	case 0x83:
		apply_immediate(frame, instruction);
		break;
	default:
		/* Arithmetic between two operands; bit 1 says which of them is the target. */
		if (opcode >> 3 < ARITHMETIC_CMP && (opcode & 5) == 1)
			set_register(frame, opcode & 2 ? reg : rm, unknown);
	}
}

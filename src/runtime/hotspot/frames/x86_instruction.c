#include "runtime/hotspot/frames/instruction.h"
#include "unwind/x86/decode.h"

#define WORD 8

enum dwarf_register {
	FP = 6,
	SP = 7
};

enum extension {
	EXTENSION_ADD = 0,
	EXTENSION_NOT = 2,
	EXTENSION_AND = 4,
	EXTENSION_SUB = 5,
	EXTENSION_PUSH = 6,
	EXTENSION_CMP = 7,
};

static uint8_t dwarf(uint8_t number)
{
	return number == X86_NO_REGISTER ? HOTSPOT_NO_REGISTER : x86_dwarf_number(number);
}

static bool is_stack(uint8_t number)
{
	return number == X86_SP || number == X86_BP;
}

static void spoil(struct hotspot_instruction *out, uint8_t number)
{
	if (number != X86_NO_REGISTER)
		out->spoiled |= 1U << dwarf(number);
}

static void push(struct hotspot_instruction *out, uint8_t number)
{
	hotspot_add_move(out, HOTSPOT_MOVE_STORE, dwarf(number), SP, -WORD);
	hotspot_add_move(out, HOTSPOT_MOVE_ADD, SP, SP, -WORD);
}

static void pop(struct hotspot_instruction *out, uint8_t reg, uint8_t top, int64_t extra_bytes)
{
	hotspot_add_move(out, HOTSPOT_MOVE_ADD, SP, top, WORD + extra_bytes);
	if (reg != HOTSPOT_NO_REGISTER)
		hotspot_add_move(out, HOTSPOT_MOVE_LOAD, reg, SP, -WORD - extra_bytes);
}

static void set(const struct x86_instruction *in, struct hotspot_instruction *out,
		enum hotspot_move_kind kind, uint8_t reg, uint8_t base, int64_t number)
{
	if (in->is_word_sized && (is_stack(reg) || is_stack(base)))
		hotspot_add_move(out, kind, dwarf(reg), dwarf(base), number);
	else
		spoil(out, reg);
}

static void read_arithmetic(const struct x86_instruction *in, struct hotspot_instruction *out)
{
	if (in->extension == EXTENSION_ADD || in->extension == EXTENSION_SUB)
		set(in, out, HOTSPOT_MOVE_ADD, in->rm, in->rm,
		    in->extension == EXTENSION_ADD ? in->immediate : -in->immediate);
	else if (in->extension == EXTENSION_AND)
		set(in, out, HOTSPOT_MOVE_AND, in->rm, in->rm, in->immediate);
	else if (in->extension != EXTENSION_CMP)
		spoil(out, in->rm);
}

static void read_other(const struct x86_instruction *in, struct hotspot_instruction *out)
{
	switch (in->opcode) {
	case 0x00 ... 0x37: /* arithmetic, but for cmp; 4 and 5 are on rax */
		spoil(out, in->opcode & 4 ? 0 : in->opcode & 2 ? in->reg : in->rm);
		break;
	case 0x87: /* xchg */
		spoil(out, in->reg);
		spoil(out, in->rm);
		break;
	case 0x63: /* movsxd, imul, mov */
	case 0x69:
	case 0x6b:
	case 0xb8 ... 0xbf:
		spoil(out, in->reg);
		break;
	case 0xc1: /* shifts, mov */
	case 0xd1:
	case 0xd3:
	case 0xc7:
		spoil(out, in->rm);
		break;
	case 0xf7: /* not and neg; inc and dec */
	case 0xff:
		if ((in->extension & ~1) == (in->opcode == 0xf7 ? EXTENSION_NOT : 0))
			spoil(out, in->rm);
		break;
	default:
		break;
	}
}

static void read_moves(const struct x86_instruction *in, struct hotspot_instruction *out)
{
	bool is_in_memory = in->rm == X86_NO_REGISTER;

	switch (in->opcode) {
	case 0x50 ... 0x57:
		push(out, in->reg);
		break;
	case 0x68: /* of a number, or the flags */
	case 0x6a:
	case 0x9c:
		push(out, X86_NO_REGISTER);
		break;
	case 0x58 ... 0x5f:
		pop(out, dwarf(in->reg), SP, 0);
		break;
	case 0x8f: /* to memory, or the flags */
	case 0x9d:
		pop(out, HOTSPOT_NO_REGISTER, SP, 0);
		break;
	case 0xc9: /* leave */
		pop(out, FP, FP, 0);
		break;
	case 0xc2: /* ret */
	case 0xc3:
		pop(out, HOTSPOT_PC, SP, in->immediate);
		break;
	case 0x89: /* mov */
		if (!is_in_memory)
			set(in, out, HOTSPOT_MOVE_ADD, in->rm, in->reg, 0);
		else if (in->is_word_sized && is_stack(in->base))
			set(in, out, HOTSPOT_MOVE_STORE, in->reg, in->base, in->displacement);
		break;
	case 0x8b:
		set(in, out, is_in_memory ? HOTSPOT_MOVE_LOAD : HOTSPOT_MOVE_ADD, in->reg,
		    is_in_memory ? in->base : in->rm, in->displacement);
		break;
	case 0x8d: /* lea */
		set(in, out, HOTSPOT_MOVE_ADD, in->reg, in->base, in->displacement);
		break;
	case 0x81:
	case 0x83:
		read_arithmetic(in, out);
		break;
	default:
		if (in->opcode == 0xff && in->extension == EXTENSION_PUSH)
			push(out, X86_NO_REGISTER);
		else
			read_other(in, out);
	}
}

void hotspot_x86_decode(struct cursor code, struct hotspot_instruction *out)
{
	static const uint8_t flows[] = {
		[X86_FLOW_NEXT] = HOTSPOT_FLOW_NEXT,
		[X86_FLOW_CALL] = HOTSPOT_FLOW_CALL,
		[X86_FLOW_CALL_INDIRECT] = HOTSPOT_FLOW_CALL,
		[X86_FLOW_BRANCH] = HOTSPOT_FLOW_BRANCH,
		[X86_FLOW_JUMP] = HOTSPOT_FLOW_JUMP,
		[X86_FLOW_JUMP_INDIRECT] = HOTSPOT_FLOW_LOST,
		[X86_FLOW_RETURN] = HOTSPOT_FLOW_RETURN,
		[X86_FLOW_TRAP] = HOTSPOT_FLOW_LOST,
	};
	struct x86_instruction in;

	*out = (struct hotspot_instruction){ .flow = HOTSPOT_FLOW_LOST };
	if (!x86_decode(code, true, &in))
		return;
	out->length = in.length;
	out->flow = flows[in.flow];
	out->distance = (int32_t)in.immediate;
	/* The longer opcodes compute data, and never a place on the stack. */
	if (in.map == 0)
		read_moves(&in, out);
}

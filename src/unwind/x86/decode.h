/* Splits x86 code of 32 or 64 bits into instructions, and those into their fields. */
#pragma once

#include "base/cursor.h"

#define X86_MAX_INSTRUCTION_BYTES 15

/* As instructions number them, which is not as DWARF does. */
enum x86_register {
	X86_SP = 4,
	X86_BP = 5,
	X86_NO_REGISTER = 16,
};

/* In 64-bit code. */
static inline uint8_t x86_dwarf_number(uint8_t reg)
{
	static const uint8_t first_eight[] = { 0, 2, 1, 3, 7, 6, 4, 5 };

	return reg < 8 ? first_eight[reg] : reg;
}

enum x86_flow {
	X86_FLOW_NEXT,
	X86_FLOW_CALL,
	X86_FLOW_CALL_INDIRECT,
	X86_FLOW_BRANCH, /* conditional */
	X86_FLOW_JUMP,
	X86_FLOW_JUMP_INDIRECT,
	X86_FLOW_RETURN,
	X86_FLOW_TRAP,
};

struct x86_instruction {
	uint8_t length;
	uint8_t map; /* 0 for the one-byte opcodes, 1 after 0f, and so on */
	uint8_t opcode;
	enum x86_flow flow;
	bool is_word_sized; /* its operands are as wide as a pointer */
	uint8_t reg; /* of ModRM, else of the opcode's low bits */
	uint8_t extension; /* ModRM's reg field, where it is part of the opcode */
	uint8_t rm; /* X86_NO_REGISTER if the operand is in memory */
	uint8_t base; /* of a memory operand, unless it has an index too */
	uint8_t vex_register; /* X86_NO_REGISTER unless it has a VEX or EVEX prefix */
	uint8_t prefix; /* 66, f2, f3 or 0, also where VEX stands for it */
	bool has_index, has_rex, is_ip_relative;
	int32_t displacement;
	int64_t immediate; /* also a direct jump's distance from the next instruction */
};

/* Decodes the start of code. False if it is cut short, or is nothing that compilers emit. */
bool x86_decode(struct cursor code, bool is_64_bit, struct x86_instruction *instruction);

#include "unwind/x86/writes.h"

enum {
	AX = 1 << 0,
	CX = 1 << 1,
	DX = 1 << 2,
	BX = 1 << 3,
	SP = 1 << X86_SP,
	BP = 1 << X86_BP,
	SI = 1 << 6,
	DI = 1 << 7,
	R11 = 1 << 11,
};

#define EXTENSION_CMP 7

/* An operand in memory has no bit. */
static uint16_t whole(uint8_t reg)
{
	return (uint16_t)(1U << reg);
}

/* Without REX, bytes 4 to 7 are the second ones of the first four registers. */
static uint16_t byte(const struct x86_instruction *instruction, uint8_t reg)
{
	return whole(!instruction->has_rex && reg >= 4 && reg < 8 ? reg - 4 : reg);
}

/* In most one-byte opcodes, an even one is for bytes. */
static uint16_t sized(const struct x86_instruction *instruction, uint8_t reg)
{
	return instruction->opcode & 1 ? whole(reg) : byte(instruction, reg);
}

static uint16_t written_by_one_byte(const struct x86_instruction *instruction)
{
	uint8_t opcode = instruction->opcode, reg = instruction->reg, rm = instruction->rm;

	switch (opcode) {
	case 0x00 ... 0x37: /* arithmetic, but for cmp */
		return opcode & 4 ? AX : sized(instruction, opcode & 2 ? reg : rm);
	case 0x40 ... 0x4f: /* inc and dec, in 32-bit code */
	case 0x63:
	case 0x69:
	case 0x6b:
	case 0x8d:
	case 0xb8 ... 0xbf:
		return whole(reg);
	case 0xb0 ... 0xb7:
		return byte(instruction, reg);
	case 0x80 ... 0x83:
		return instruction->extension == EXTENSION_CMP ? 0 : sized(instruction, rm);
	case 0x86 ... 0x87:
		return sized(instruction, reg) | sized(instruction, rm);
	case 0x88 ... 0x89:
	case 0xc0 ... 0xc1:
	case 0xc6 ... 0xc7:
	case 0xd0 ... 0xd3:
		return sized(instruction, rm);
	case 0x8a ... 0x8b:
		return sized(instruction, reg);
	case 0x90 ... 0x97: /* xchg, or nop */
		return reg ? AX | whole(reg) : 0;
	case 0x98:
	case 0xa0 ... 0xa1:
	case 0xcd:
		return AX;
	case 0x99:
		return DX;
	case 0xa4 ... 0xa7: /* strings */
		return CX | SI | DI;
	case 0xaa ... 0xab:
	case 0xae ... 0xaf:
		return CX | DI;
	case 0xac ... 0xad:
		return AX | CX | SI;
	case 0xc8: /* enter */
		return SP | BP;
	case 0xf6 ... 0xf7: /* test; not and neg; products and quotients */
		if (instruction->extension >= 4)
			return AX | DX;
		return instruction->extension >= 2 ? sized(instruction, rm) : 0;
	case 0xfe ... 0xff:
		return instruction->extension < 2 ? sized(instruction, rm) : 0;
	default:
		return 0;
	}
}

static uint16_t written_by_older_two_bytes(const struct x86_instruction *instruction)
{
	switch (instruction->opcode) {
	case 0x05: /* syscall */
		return AX | CX | R11;
	case 0x31: /* rdtsc */
		return AX | DX;
	case 0xa2: /* cpuid */
		return AX | BX | CX | DX;
	case 0x40 ... 0x4f: /* cmov, imul, extensions and counts of bits, bswap */
	case 0xaf:
	case 0xb6 ... 0xb8:
	case 0xbc ... 0xbf:
	case 0xc8 ... 0xcf:
		return whole(instruction->reg);
	case 0x90 ... 0x9f:
		return byte(instruction, instruction->rm);
	case 0xa4 ... 0xa5: /* double shifts, and changes of one bit */
	case 0xab ... 0xad:
	case 0xb3:
	case 0xbb:
		return whole(instruction->rm);
	case 0xba:
		return instruction->extension > 4 ? whole(instruction->rm) : 0;
	case 0xb0 ... 0xb1: /* cmpxchg */
		return AX | sized(instruction, instruction->rm);
	case 0xc0 ... 0xc1: /* xadd */
		return sized(instruction, instruction->reg) | sized(instruction, instruction->rm);
	default:
		return 0;
	}
}

uint16_t x86_written_registers(const struct x86_instruction *instruction)
{
	uint8_t reg = instruction->reg, rm = instruction->rm;

	switch (instruction->map << 8 | instruction->opcode) {
	case 0x000 ... 0x0ff:
		return written_by_one_byte(instruction);
	case 0x12c ... 0x12d: /* conversions of one number */
		return instruction->prefix >= 0xf2 ? whole(reg) : 0;
	case 0x150: /* masks of signs, and a word of a vector */
	case 0x1c5:
	case 0x1d7:
	case 0x2f0: /* movbe, crc32, andn, bzhi, pdep, pext, shifts, rorx */
	case 0x2f2:
	case 0x2f5:
	case 0x2f7:
	case 0x3f0:
		return whole(reg);
	case 0x2f1:
		return instruction->prefix == 0xf2 ? whole(reg) : 0;
	case 0x2f3: /* blsr and its kin */
		return whole(instruction->vex_register);
	case 0x2f6: /* mulx, adcx, adox */
		return whole(reg) | whole(instruction->vex_register);
	case 0x17e: /* movd and movq; with f3, between vectors */
		return instruction->prefix == 0xf3 ? 0 : whole(rm);
	case 0x314 ... 0x317:
		return whole(rm);
	default:
		if (instruction->map != 1)
			return 0;
		if (instruction->vex_register == X86_NO_REGISTER)
			return written_by_older_two_bytes(instruction);
		return instruction->opcode == 0x93 ? whole(reg) : 0; /* kmov */
	}
}

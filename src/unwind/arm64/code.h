/* Reads arm64 instructions from a binary, and tells where each leads. */
#pragma once

#include "binary/binary.h"

#define ARM64_INSTRUCTION_BYTES UINT64_C(4)

/* As DWARF numbers them. In an instruction, 31 means sp or zero. */
enum arm64_register {
	ARM64_FP = 29,
	ARM64_LR = 30,
	ARM64_SP = 31,
	ARM64_PC = 32,
};

enum arm64_flow {
	ARM64_FLOW_NEXT,
	ARM64_FLOW_CALL,
	ARM64_FLOW_CALL_INDIRECT,
	ARM64_FLOW_BRANCH, /* conditional */
	ARM64_FLOW_JUMP,
	ARM64_FLOW_JUMP_INDIRECT,
	ARM64_FLOW_RETURN,
	ARM64_FLOW_TRAP, /* also whatever cannot be read */
};

struct arm64_instruction {
	uint32_t bits;
	enum arm64_flow flow;
	uint64_t target_vaddr; /* of a direct call, branch or jump */
	uint8_t target_register; /* of an indirect one, or a return */
};

static inline uint32_t arm64_field(uint32_t bits, unsigned int lowest, unsigned int width)
{
	return bits >> lowest & ((1U << width) - 1);
}

static inline int64_t arm64_signed_field(uint32_t bits, unsigned int lowest, unsigned int width)
{
	int64_t sign = INT64_C(1) << (width - 1);

	return (arm64_field(bits, lowest, width) ^ sign) - sign;
}

/* The first of code, which lies at that address. */
struct arm64_instruction arm64_decode(struct cursor code, uint64_t elf_vaddr);
struct arm64_instruction arm64_instruction_at(struct binary *binary, uint64_t elf_vaddr);

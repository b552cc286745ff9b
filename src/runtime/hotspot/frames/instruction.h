/*
 * What an instruction does to control and to the stack, in the same terms for every machine.
 * Only the values that come from sp or fp, or go to them or to the link register, are followed.
 */
#pragma once

#include "base/cursor.h"

#define HOTSPOT_NO_REGISTER UINT8_MAX
#define HOTSPOT_PC 32 /* the others have their DWARF numbers */
#define HOTSPOT_MAX_INSTRUCTION_BYTES 15

enum hotspot_flow {
	HOTSPOT_FLOW_NEXT,
	HOTSPOT_FLOW_CALL,
	HOTSPOT_FLOW_BRANCH, /* conditional */
	HOTSPOT_FLOW_JUMP,
	HOTSPOT_FLOW_RETURN, /* its moves set HOTSPOT_PC */
	HOTSPOT_FLOW_LOST, /* a trap, an indirect jump, or what cannot be decoded */
};

enum hotspot_move_kind {
	HOTSPOT_MOVE_ADD, /* reg = base + number */
	HOTSPOT_MOVE_AND, /* reg = base & number */
	HOTSPOT_MOVE_LOAD, /* reg = [base + number] */
	HOTSPOT_MOVE_STORE, /* [base + number] = reg, which may be HOTSPOT_NO_REGISTER */
};

struct hotspot_move {
	uint8_t kind, reg, base;
	int32_t number;
};

struct hotspot_instruction {
	uint8_t length, flow, move_count;
	int32_t distance; /* from its end to the target of a branch or a jump */
	uint32_t spoiled; /* a bit for each register that it sets in some other way */
	struct hotspot_move moves[3];
};

static inline void hotspot_add_move(struct hotspot_instruction *instruction,
				    enum hotspot_move_kind kind, uint8_t reg, uint8_t base,
				    int64_t number)
{
	instruction->moves[instruction->move_count++] =
		(struct hotspot_move){ (uint8_t)kind, reg, base, (int32_t)number };
}

/* Each decodes the start of code, which is untrusted. */
void hotspot_x86_decode(struct cursor code, struct hotspot_instruction *out);
void hotspot_arm64_decode(struct cursor code, struct hotspot_instruction *out);

#include "base/macros.h"
#include "runtime/hotspot/frames/machine.h"

#define WORD 8
#define INSTRUCTION_BYTES 4
#define MAX_EPILOGUE_INSTRUCTIONS 6
#define MAX_FRAME_BYTES (UINT16_MAX * WORD)

enum dwarf_register {
	X12 = 12,
	X13 = 13,
	X19 = 19,
	X20 = 20,
	X22 = 22,
	FP = 29,
	LR = 30,
	SP = 31,
};

#define PUSH_RECORD 0xa9bf7bfdU /* stp x29, x30, [sp, #-16]! */
#define POP_RECORD 0xa8c17bfdU /* ldp x29, x30, [sp], #16 */
#define COPY_SP_TO_FP 0x910003fdU
#define RETURN 0xd65f03c0U
#define NOP 0xd503201fU

struct form {
	uint32_t mask, bits;
};

static const struct form store_record = { 0xffc07fff, 0xa9007bfd }; /* stp x29, x30, [sp, #n] */
static const struct form lower_sp = { 0xff8003ff, 0xd10003ff }; /* sub sp, sp, #n */
static const struct form lower_sp_by_register = { 0xffe003ff, 0xcb2003ff };
static const struct form set_fp = { 0xff8003ff, COPY_SP_TO_FP }; /* add x29, sp, #n */
static const struct form call = { 0xfc000000, 0x94000000 };

static bool is(uint32_t instruction, struct form form)
{
	return (instruction & form.mask) == form.bits;
}

static uint8_t sender_sp_register(unsigned int jdk)
{
	return jdk >= 20 ? X19 : X13;
}

/* JDK 9 added the class's mirror to the frame, and a word that keeps it aligned. */
static int bytecode_slot(unsigned int jdk)
{
	return jdk <= 8 ? -7 : -9;
}

static int32_t immediate_of(uint32_t instruction)
{
	return (int32_t)((instruction >> 10 & 0xfff) << (instruction & 1U << 22 ? 12 : 0));
}

/* A small frame is made by "sub sp; stp", and a large one by "stp, pushing; sub sp". */
static bool shape_after_prologue(struct cursor code, struct hotspot_shape *shape)
{
	int32_t size = 0;
	bool has_record = false, sets_fp = false;

	while (code.left) {
		uint32_t instruction = cursor_u32(&code);

		if (code.failed || is(instruction, lower_sp_by_register))
			return false;
		if (instruction == PUSH_RECORD)
			size += 2 * WORD;
		else if (is(instruction, lower_sp))
			size += immediate_of(instruction);
		if (size > MAX_FRAME_BYTES)
			return false;
		has_record |= instruction == PUSH_RECORD || is(instruction, store_record);
		sets_fp |= is(instruction, set_fp);
	}
	if (has_record && size < 2 * WORD)
		return false;
	*shape = (struct hotspot_shape){ size, has_record ? size - WORD : HOTSPOT_IN_REGISTER,
					 has_record ? size - 2 * WORD : HOTSPOT_IN_REGISTER,
					 sets_fp };
	return true;
}

/* The poll for a safepoint, in each of its forms, and the check for a pending exception. */
static bool may_precede_return(uint32_t instruction)
{
	static const struct form tests[] = {
		{ 0xff000010, 0x54000000 }, /* b.cond */
		{ 0x7c000000, 0x34000000 }, /* cbz, cbnz, tbz, tbnz */
		{ 0x7f00001f, 0x6b00001f }, /* cmp */
		{ 0xffffffff, NOP },
	};
	static const struct form loads[] = {
		{ 0xbfc00000, 0xb9400000 }, /* ldr */
		{ 0x9f000000, 0x90000000 }, /* adrp */
		{ 0xdf800000, 0xd2800000 }, /* movz, movk */
	};
	uint32_t target = instruction & 0x1f;

	for (size_t i = 0; i < ARRAY_SIZE(tests); i++) {
		if (is(instruction, tests[i]))
			return true;
	}
	for (size_t i = 0; i < ARRAY_SIZE(loads); i++) {
		if (is(instruction, loads[i]))
			return target != FP && target != LR;
	}
	return false;
}

static bool shape_before(struct cursor code, struct hotspot_shape *shape)
{
	static const struct hotspot_shape only_record = { .size = 2 * WORD, .return_at = WORD };
	uint32_t instruction = cursor_u32(&code);

	if (instruction == POP_RECORD || instruction == COPY_SP_TO_FP) {
		*shape = only_record;
		return true;
	}
	*shape = hotspot_arm64.frameless;
	if (instruction == PUSH_RECORD)
		return true;
	for (int i = 0; i < MAX_EPILOGUE_INSTRUCTIONS && may_precede_return(instruction); i++)
		instruction = cursor_u32(&code);
	return instruction == RETURN;
}

static uint64_t call_target(struct cursor code, uint64_t return_address)
{
	if (code.left < INSTRUCTION_BYTES)
		return 0;
	cursor_skip(&code, code.left - INSTRUCTION_BYTES);

	uint32_t instruction = cursor_u32(&code);
	int64_t distance = (int32_t)(instruction << 6) / 16; /* 26 signed bits, of instructions */
	return is(instruction, call) ? return_address - INSTRUCTION_BYTES + (uint64_t)distance : 0;
}

const struct hotspot_machine hotspot_arm64 = {
	.sp_register = SP,
	.fp_register = FP,
	.method_register = X12,
	.bytecode_register = X22,
	.sender_sp_register = sender_sp_register,
	.entry_return_register = LR,
	.exit_sp_register = X20,
	.exit_return_register = LR,
	.bytecode_slot = bytecode_slot,
	.frameless = { .return_at = HOTSPOT_IN_REGISTER, .fp_at = HOTSPOT_IN_REGISTER },
	.shape_after_prologue = shape_after_prologue,
	.shape_before = shape_before,
	.decode = hotspot_arm64_decode,
	.call_target = call_target,
};

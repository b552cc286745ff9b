#include <string.h>

#include "runtime/hotspot/frames/machine.h"
#include "unwind/x86/decode.h"

#define WORD 8
#define MAX_EPILOGUE_INSTRUCTIONS 6
#define CALL_BYTES 5

enum dwarf_register {
	RAX = 0,
	RBX = 3,
	RBP = 6,
	RSP = 7,
	R13 = 13
};

enum opcode {
	OP_CMP = 0x3b,
	OP_PUSH_BP = 0x55,
	OP_POP_BP = 0x5d,
	OP_ARITHMETIC_32 = 0x81,
	OP_ARITHMETIC_8 = 0x83,
	OP_TEST = 0x85,
	OP_STORE = 0x89,
	OP_LOAD = 0x8b,
	OP_LEA = 0x8d,
	OP_LOAD_R10 = 0xba,
	OP_CALL = 0xe8,
	OP_JUMP = 0xe9,
};

#define EXTENSION_SUB 5
#define SCRATCH_REGISTER 10
#define THREAD_REGISTER 15

static uint8_t sender_sp_register(unsigned int jdk)
{
	return R13;
}

/* JDK 9 added the class's mirror to the frame. */
static int bytecode_slot(unsigned int jdk)
{
	return jdk <= 8 ? -7 : -8;
}

static bool next_instruction(struct cursor *code, struct x86_instruction *instruction)
{
	if (!x86_decode(*code, true, instruction))
		return false;
	cursor_take(code, instruction->length);
	return true;
}

static bool is(const struct x86_instruction *instruction, enum opcode opcode)
{
	return instruction->map == 0 && instruction->opcode == opcode;
}

static bool is_on_bp(const struct x86_instruction *instruction, enum opcode opcode)
{
	return is(instruction, opcode) && instruction->reg == X86_BP;
}

static bool lowers_sp(const struct x86_instruction *instruction)
{
	return (is(instruction, OP_ARITHMETIC_8) || is(instruction, OP_ARITHMETIC_32)) &&
	       instruction->extension == EXTENSION_SUB && instruction->rm == X86_SP &&
	       instruction->immediate > 0 && instruction->immediate <= UINT16_MAX * WORD;
}

static bool copies_sp_to_bp(const struct x86_instruction *instruction)
{
	return (is_on_bp(instruction, OP_LOAD) && instruction->rm == X86_SP) ||
	       (is(instruction, OP_STORE) && instruction->reg == X86_SP &&
		instruction->rm == X86_BP);
}

/* Either "push rbp; sub rsp" or "sub rsp; mov [rsp + n], rbp", among checks of all kinds. */
static bool shape_after_prologue(struct cursor code, struct hotspot_shape *shape)
{
	struct x86_instruction instruction;
	int32_t size = WORD;
	bool saved_fp = false, sets_fp = false;

	/* When code is retired, a jump is written over its first instruction. */
	if (code.left && code.pos[0] == OP_JUMP)
		return false;
	while (code.left) {
		if (!next_instruction(&code, &instruction))
			return false;
		if (is_on_bp(&instruction, OP_PUSH_BP)) {
			size += WORD;
			saved_fp = true;
		} else if (lowers_sp(&instruction)) {
			size += (int32_t)instruction.immediate;
		} else if (is_on_bp(&instruction, OP_STORE) && instruction.base == X86_SP) {
			saved_fp = true;
		}
		sets_fp |= copies_sp_to_bp(&instruction);
	}
	*shape =
		(struct hotspot_shape){ size, size - WORD,
					saved_fp ? size - 2 * WORD : HOTSPOT_IN_REGISTER, sets_fp };
	return true;
}

/* The poll for a safepoint, in each of the forms that it has had. */
static bool may_precede_return(const struct x86_instruction *instruction)
{
	return instruction->flow == X86_FLOW_BRANCH || is(instruction, OP_CMP) ||
	       is(instruction, OP_TEST) || is(instruction, OP_LOAD_R10) ||
	       (is(instruction, OP_LOAD) && instruction->reg != X86_SP &&
		instruction->reg != X86_BP) ||
	       /* The check for a pending exception, after a native method's frame is left. */
	       ((is(instruction, OP_ARITHMETIC_8) || is(instruction, OP_ARITHMETIC_32)) &&
		instruction->rm == X86_NO_REGISTER);
}

/* Where that poll branches to: it notes its own address in the thread, and jumps to the VM. */
static bool is_poll_stub(struct cursor code)
{
	struct x86_instruction instruction;

	if (!next_instruction(&code, &instruction) ||
	    !(is(&instruction, OP_LOAD_R10) ||
	      (is(&instruction, OP_LEA) && instruction.base == X86_NO_REGISTER &&
	       !instruction.has_index)))
		return false;
	return next_instruction(&code, &instruction) && is(&instruction, OP_STORE) &&
	       instruction.reg == SCRATCH_REGISTER && instruction.base == THREAD_REGISTER &&
	       next_instruction(&code, &instruction) && is(&instruction, OP_JUMP);
}

static bool shape_before(struct cursor code, struct hotspot_shape *shape)
{
	static const struct hotspot_shape only_record = { .size = 2 * WORD, .return_at = WORD };
	struct x86_instruction instruction;

	*shape = hotspot_x86_64.frameless;
	if (is_poll_stub(code))
		return true;
	if (!next_instruction(&code, &instruction))
		return false;
	if (is_on_bp(&instruction, OP_POP_BP) || copies_sp_to_bp(&instruction)) {
		*shape = only_record;
		return true;
	}
	if (is_on_bp(&instruction, OP_PUSH_BP))
		return true;
	for (int i = 0; i < MAX_EPILOGUE_INSTRUCTIONS && may_precede_return(&instruction); i++) {
		if (!next_instruction(&code, &instruction))
			return false;
	}
	return instruction.flow == X86_FLOW_RETURN;
}

static uint64_t call_target(struct cursor code, uint64_t return_address)
{
	int32_t distance;

	if (code.left < CALL_BYTES || code.pos[code.left - CALL_BYTES] != OP_CALL)
		return 0;
	memcpy(&distance, code.pos + code.left - sizeof(distance), sizeof(distance));
	return return_address + (uint64_t)(int64_t)distance;
}

const struct hotspot_machine hotspot_x86_64 = {
	.sp_register = RSP,
	.fp_register = RBP,
	.method_register = RBX,
	.bytecode_register = R13,
	.sender_sp_register = sender_sp_register,
	.entry_return_register = RAX,
	.exit_sp_register = RBX,
	.exit_return_register = R13,
	.bytecode_slot = bytecode_slot,
	.frameless = { .size = WORD, .fp_at = HOTSPOT_IN_REGISTER },
	.shape_after_prologue = shape_after_prologue,
	.shape_before = shape_before,
	.decode = hotspot_x86_decode,
	.call_target = call_target,
};

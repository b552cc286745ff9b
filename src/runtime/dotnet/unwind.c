#include "runtime/dotnet/unwind.h"

#include <errno.h>

#include "unwind/architecture.h"
#include "unwind/x86/decode.h"

#define SP architecture_x86_64.sp
#define PC architecture_x86_64.pc

#define INFO_VERSION_MASK 7
#define INFO_IS_CHAINED 0x20
#define FRAME_UNIT 16

#define OPCODE_POP 0x58
#define OPCODE_RETURN 0xc3
#define OPCODE_JUMP 0xe9
#define OPCODE_INDIRECT 0xff

enum operation {
	PUSH = 0,
	ALLOCATE_LARGE = 1,
	ALLOCATE_SMALL = 2,
	SET_FRAME = 3,
	SAVE = 4,
	SAVE_FAR = 5,
	SAVE_VECTOR = 8,
	SAVE_VECTOR_FAR = 9,
	SET_FRAME_FAR = 11, /* .NET's own */
};

struct prologue {
	struct cursor codes;
	uint8_t frame; /* the frame register, and above it its distance from sp */
};

struct code {
	uint8_t end_offset; /* of its instruction */
	uint8_t operation, detail;
	uint64_t bytes;
};

size_t dotnet_unwind_info_size(uint32_t head)
{
	return sizeof(head) + 2 * (size_t)(uint8_t)(head >> 16);
}

static struct prologue read_prologue(struct cursor info)
{
	uint8_t flags = cursor_u8(&info);

	if ((flags & INFO_VERSION_MASK) != 1 || flags & INFO_IS_CHAINED)
		cursor_fail(&info);
	cursor_skip(&info, 1);

	size_t count = cursor_u8(&info);
	uint8_t frame = cursor_u8(&info);

	return (struct prologue){ cursor_take(&info, 2 * count), frame };
}

static struct code next_code(struct prologue *prologue)
{
	struct cursor *codes = &prologue->codes;
	uint16_t head = cursor_u16(codes);
	struct code code = { head & 255, head >> 8 & 15, head >> 12, 0 };

	switch (code.operation) {
	case PUSH:
		break;
	case ALLOCATE_SMALL:
		code.bytes = 8ULL * (code.detail + 1);
		break;
	case ALLOCATE_LARGE:
		code.bytes = code.detail ? cursor_u32(codes) : 8ULL * cursor_u16(codes);
		break;
	case SET_FRAME:
		code.bytes = (uint64_t)(prologue->frame >> 4) * FRAME_UNIT;
		break;
	case SET_FRAME_FAR:
		code.bytes = (uint64_t)cursor_u32(codes) * FRAME_UNIT;
		break;
	case SAVE:
	case SAVE_VECTOR:
		cursor_skip(codes, 2);
		break;
	case SAVE_FAR:
	case SAVE_VECTOR_FAR:
		cursor_skip(codes, 4);
		break;
	default:
		cursor_fail(codes);
	}
	return code;
}

bool dotnet_unwind_inherits_frame(struct cursor info)
{
	struct prologue prologue = read_prologue(info);

	while (prologue.codes.left) {
		if (next_code(&prologue).end_offset == 0)
			return !prologue.codes.failed;
	}
	return false;
}

/* Past the end of a stack's copy only the frame records are there, which is enough. */
static bool pop(struct stack_memory *stack, struct registers *registers, unsigned int number)
{
	uint64_t value;
	bool is_read = stack_memory_read(stack, registers->values[SP], sizeof(value), &value);

	registers->values[SP] += sizeof(value);
	if (number == SP)
		return is_read;
	if (is_read)
		registers_set(registers, number, value);
	else
		registers_forget(registers, number);
	return is_read;
}

int dotnet_unwind_return(struct stack_memory *stack, struct registers *registers)
{
	registers->known &= architecture_x86_64.preserved | UINT64_C(1) << SP;
	return pop(stack, registers, PC) ? 0 : -ENODATA;
}

int dotnet_unwind_by_codes(struct cursor info, uint64_t offset, struct stack_memory *stack,
			   struct registers *registers)
{
	struct prologue prologue = read_prologue(info);
	uint64_t frame;

	while (prologue.codes.left) {
		struct code code = next_code(&prologue);

		if (code.end_offset > offset)
			continue;
		if (code.operation == PUSH) {
			pop(stack, registers, x86_dwarf_number(code.detail));
		} else if (code.operation == SET_FRAME || code.operation == SET_FRAME_FAR) {
			if (!registers_get(registers, x86_dwarf_number(prologue.frame & 15),
					   &frame))
				return -EINVAL;
			registers->values[SP] = frame - code.bytes;
		} else if (code.operation == SAVE || code.operation == SAVE_FAR) {
			/* The JIT pushes what it saves, so this is not worth following. */
			if (code.detail != X86_SP)
				registers_forget(registers, x86_dwarf_number(code.detail));
		} else {
			registers->values[SP] += code.bytes;
		}
	}
	return prologue.codes.failed ? -EINVAL : dotnet_unwind_return(stack, registers);
}

static bool is_pop(uint8_t opcode)
{
	return (opcode & ~7) == OPCODE_POP;
}

bool dotnet_unwind_may_be_epilogue(struct cursor code)
{
	uint8_t opcode = cursor_u8(&code);

	if (opcode >> 4 == 4) /* REX */
		opcode = cursor_u8(&code);
	return code.failed || is_pop(opcode) || opcode == OPCODE_RETURN || opcode == OPCODE_JUMP ||
	       opcode == OPCODE_INDIRECT;
}

/* A tail call through a register has REX.W, which tells it from the jump of a switch. */
static bool leaves(const struct x86_instruction *instruction, uint8_t first_byte, uint64_t offset,
		   uint64_t function_size)
{
	if (instruction->flow == X86_FLOW_JUMP)
		return offset + instruction->length + (uint64_t)instruction->immediate >=
		       function_size;
	if (instruction->flow == X86_FLOW_JUMP_INDIRECT)
		return instruction->rm == X86_NO_REGISTER || (first_byte & 0xf8) == 0x48;
	return instruction->flow == X86_FLOW_RETURN;
}

int dotnet_unwind_epilogue(struct cursor code, uint64_t offset, uint64_t function_size,
			   struct stack_memory *stack, struct registers *registers)
{
	struct registers caller = *registers;
	struct x86_instruction instruction;

	while (x86_decode(code, true, &instruction)) {
		struct cursor bytes = cursor_take(&code, instruction.length);

		if (leaves(&instruction, cursor_u8(&bytes), offset, function_size)) {
			*registers = caller;
			return dotnet_unwind_return(stack, registers);
		}
		if (instruction.map || !is_pop(instruction.opcode))
			break;
		pop(stack, &caller, x86_dwarf_number(instruction.reg & 15));
		offset += instruction.length;
	}
	return -ENOENT;
}

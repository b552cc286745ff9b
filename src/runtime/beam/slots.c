#include "runtime/beam/slots.h"

#include "base/macros.h"
#include "runtime/beam/layout.h"
#include "unwind/x86/writes.h"

#define MAX_FRAME_BYTES (8 * 1024) /* a function has at most 1,024 slots */
#define X86_CX 1
#define X86_BX 3
#define X86_DI 7
#define X86_R13 13
#define DWARF_CX 2
#define DWARF_DI 5
#define ARM64_STACK 20

/* One pass over all paths that lead forwards. Each ends where the stack's top moves. */
struct sweep {
	bool is_reached[BEAM_CODE_BYTES];
	int64_t bytes; /* of the frame, at least */

	/* x86 fills several slots with stosq. */
	int64_t di_offset, count;
	bool is_on_native_stack;
};

static void reach(struct sweep *sweep, int64_t offset)
{
	if (offset >= 0 && offset < BEAM_CODE_BYTES)
		sweep->is_reached[offset] = true;
}

static void extend(struct sweep *sweep, int64_t end)
{
	if (end <= MAX_FRAME_BYTES)
		sweep->bytes = MAX(sweep->bytes, end);
}

static int x86_stored_bytes(const struct x86_instruction *instruction)
{
	uint8_t opcode = instruction->opcode;

	if (instruction->map == 0)
		return opcode == 0x89 || opcode == 0xc7 ? 8 : 0;
	if (instruction->map == 1 && (opcode == 0x11 || opcode == 0x29 || opcode == 0x7f))
		return opcode == 0x11 && instruction->prefix > 0x66 ? 8 : 16;
	return instruction->map == 1 && opcode == 0xd6 ? 8 : 0;
}

static bool x86_is(const struct x86_instruction *instruction, uint8_t opcode)
{
	return instruction->map == 0 && instruction->opcode == opcode;
}

static bool x86_adds_to(const struct x86_instruction *instruction, uint8_t number)
{
	return (x86_is(instruction, 0x83) || x86_is(instruction, 0x81)) &&
	       instruction->extension == 0 && instruction->rm == number;
}

static void x86_follow_stores(struct sweep *sweep, const struct x86_instruction *instruction)
{
	uint16_t written = x86_written_registers(instruction);

	if (sweep->is_on_native_stack)
		return;
	if (instruction->base == X86_SP && x86_stored_bytes(instruction))
		extend(sweep, (int64_t)instruction->displacement + x86_stored_bytes(instruction));

	if (x86_is(instruction, 0xab) && sweep->di_offset >= 0) {
		sweep->di_offset += 8 * (instruction->prefix == 0xf3 ? sweep->count : 1);
		extend(sweep, sweep->di_offset);
	} else if (x86_is(instruction, 0x8d) && instruction->reg == X86_DI) {
		sweep->di_offset = instruction->base == X86_SP ? instruction->displacement : -1;
	} else if (x86_is(instruction, 0x89) && instruction->rm == X86_DI) {
		sweep->di_offset = instruction->reg == X86_SP ? 0 : -1;
	} else if (x86_adds_to(instruction, X86_DI) && sweep->di_offset >= 0) {
		sweep->di_offset += instruction->immediate;
	} else if (written & 1 << X86_DI) {
		sweep->di_offset = -1;
	}
	if (written & 1 << X86_CX)
		sweep->count =
			x86_is(instruction, 0xb8 + X86_CX) ? (uint16_t)instruction->immediate : 0;
}

/* Returns whether the Erlang stack's top stays where it is. */
static bool x86_follow_sp(struct sweep *sweep, const struct x86_instruction *instruction)
{
	bool pushes_or_pops = instruction->map == 0 &&
			      (instruction->opcode >> 4 == 5 || instruction->opcode == 0x68 ||
			       instruction->opcode == 0x6a || instruction->opcode == 0xc9 ||
			       (instruction->opcode == 0xff && instruction->extension == 6));

	if (!pushes_or_pops && !(x86_written_registers(instruction) & 1 << X86_SP))
		return true;
	if (x86_adds_to(instruction, X86_SP) && !sweep->is_on_native_stack)
		extend(sweep, instruction->immediate);

	/* The ways to C and back: see bpf/top.h. */
	sweep->is_on_native_stack = x86_is(instruction, 0x8d) && instruction->base == X86_BX;
	return sweep->is_on_native_stack ||
	       (x86_is(instruction, 0x89) && instruction->reg == X86_BP) ||
	       (x86_is(instruction, 0x8b) && instruction->base == X86_R13);
}

uint32_t beam_x86_count_slots(struct cursor code, const uint64_t *registers, uint64_t top_address)
{
	struct sweep sweep = { .is_reached = { true }, .di_offset = -1 };

	if (registers && registers[DWARF_DI] - top_address < MAX_FRAME_BYTES) {
		sweep.di_offset = (int64_t)(registers[DWARF_DI] - top_address);
		sweep.count = (uint16_t)registers[DWARF_CX];
	}
	for (int64_t at = 0; at < (int64_t)MIN(code.left, BEAM_CODE_BYTES); at++) {
		struct x86_instruction instruction;

		if (!sweep.is_reached[at] ||
		    !x86_decode(cursor_from(code, (uint64_t)at), true, &instruction))
			continue;

		int64_t next = at + instruction.length;
		enum x86_flow flow = instruction.flow;

		if (flow == X86_FLOW_BRANCH || flow == X86_FLOW_JUMP)
			reach(&sweep, next + instruction.immediate);
		if (flow == X86_FLOW_NEXT)
			x86_follow_stores(&sweep, &instruction);

		/* A call of anything but C may raise an error, and not return. */
		bool calls = flow == X86_FLOW_CALL || flow == X86_FLOW_CALL_INDIRECT;
		if (flow == X86_FLOW_BRANCH || (calls && sweep.is_on_native_stack) ||
		    (flow == X86_FLOW_NEXT && x86_follow_sp(&sweep, &instruction)))
			reach(&sweep, next);
		else
			sweep.is_on_native_stack = false;
	}
	return (uint32_t)(sweep.bytes / 8);
}

static int64_t signed_field(uint32_t word, unsigned int low_bit, unsigned int bits)
{
	return (int32_t)(word << (32 - low_bit - bits)) >> (32 - bits);
}

/* Returns whether the stack's top stays where it is. */
static bool arm64_follow_stack(struct sweep *sweep, uint32_t word)
{
	bool is_load_or_store = (word & 0x0a000000) == 0x08000000;
	bool is_pair = (word & 0x3a000000) == 0x28000000;

	if (!is_load_or_store) {
		if ((word & 0xffc003ff) == (0x91000000 | ARM64_STACK << 5 | ARM64_STACK)) /* add */
			extend(sweep, word >> 10 & 0xfff);
		return (word & 0x1f) != ARM64_STACK;
	}
	if ((word >> 5 & 0x1f) != ARM64_STACK)
		return true;
	if (word >> 22 == 0x3e4) /* str x */
		extend(sweep, 8 * (word >> 10 & 0xfffLL) + 8);
	else if (word >> 22 == 0x0f6) /* str q */
		extend(sweep, 16 * (word >> 10 & 0xfffLL) + 16);
	else if (word >> 22 == 0x2a4) /* stp x */
		extend(sweep, 8 * signed_field(word, 15, 7) + 16);
	else if (word >> 22 == 0x2b4) /* stp q */
		extend(sweep, 16 * signed_field(word, 15, 7) + 32);
	else if ((word & 0xffe00c00) == 0x3c800000) /* stur q */
		extend(sweep, signed_field(word, 12, 9) + 16);

	bool writes_back = is_pair ? word >> 23 & 1 : (word & 0x01200400) == 0x400;
	return !writes_back;
}

uint32_t beam_arm64_count_slots(struct cursor code)
{
	struct sweep sweep = { .is_reached = { true } };

	for (int64_t at = 0; at < BEAM_CODE_BYTES && code.left >= 4; at += 4) {
		uint32_t word = cursor_u32(&code);
		bool is_branch_or_system = (word >> 26 & 7) == 5, goes_on = true;

		if (!sweep.is_reached[at])
			continue;
		if (!is_branch_or_system) {
			goes_on = word >> 16 && arm64_follow_stack(&sweep, word);
		} else if (word >> 24 == 0x54 || (word >> 25 & 0x3f) == 0x1a) { /* b.cond, cbz */
			reach(&sweep, at + 4 * signed_field(word, 5, 19));
		} else if ((word >> 25 & 0x3f) == 0x1b) { /* tbz */
			reach(&sweep, at + 4 * signed_field(word, 5, 14));
		} else {
			if (word >> 26 == 5) /* b */
				reach(&sweep, at + 4 * signed_field(word, 0, 26));
			/* After blr, or a hint. What bl calls may raise an error, and not return.
			 */
			goes_on = (word & 0xfffffc1f) == 0xd63f0000 || word >> 24 == 0xd5;
		}
		if (goes_on)
			reach(&sweep, at + 4);
	}
	return (uint32_t)(sweep.bytes / 8);
}

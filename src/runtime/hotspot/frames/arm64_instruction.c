#include "runtime/hotspot/frames/instruction.h"
#include "unwind/arm64/code.h"

#define WORD 8
#define ZERO 31 /* in most places where sp could stand */

static uint8_t register_at(uint32_t bits, unsigned int lowest)
{
	return (uint8_t)arm64_field(bits, lowest, 5);
}

static bool is_followed(uint8_t number)
{
	return number >= ARM64_FP;
}

static void spoil(struct hotspot_instruction *out, uint8_t number)
{
	if (number != ZERO)
		out->spoiled |= 1U << number;
}

static void set(struct hotspot_instruction *out, enum hotspot_move_kind kind, uint8_t reg,
		uint8_t base, int64_t number)
{
	if (is_followed(reg) || is_followed(base))
		hotspot_add_move(out, kind, reg, base, number);
	else
		spoil(out, reg);
}

static void go(struct hotspot_instruction *out, enum hotspot_flow flow, int64_t instructions)
{
	out->flow = (uint8_t)flow;
	out->distance = (int32_t)(instructions - 1) * (int32_t)ARM64_INSTRUCTION_BYTES;
}

static void read_control(uint32_t bits, struct hotspot_instruction *out)
{
	if ((bits & 0xfc000000) == 0x14000000) {
		go(out, HOTSPOT_FLOW_JUMP, arm64_signed_field(bits, 0, 26));
	} else if ((bits & 0xfc000000) == 0x94000000 || (bits & 0xfffffc1f) == 0xd63f0000) {
		out->flow = HOTSPOT_FLOW_CALL;
		spoil(out, ARM64_LR);
	} else if ((bits & 0xff000000) == 0x54000000 || (bits & 0x7e000000) == 0x34000000) {
		go(out, HOTSPOT_FLOW_BRANCH, arm64_signed_field(bits, 5, 19));
	} else if ((bits & 0x7e000000) == 0x36000000) {
		go(out, HOTSPOT_FLOW_BRANCH, arm64_signed_field(bits, 5, 14));
	} else if ((bits & 0xfffffc1f) == 0xd65f0000) {
		out->flow = HOTSPOT_FLOW_RETURN;
		hotspot_add_move(out, HOTSPOT_MOVE_ADD, HOTSPOT_PC, register_at(bits, 5), 0);
	} else if (bits >> 24 != 0xd5) { /* hints, barriers and system registers */
		out->flow = HOTSPOT_FLOW_LOST;
	}
}

struct access {
	int64_t offset, base_step;
	bool is_load, is_pair, is_vector, is_word_sized;
};

static void transfer(struct hotspot_instruction *out, struct access access, uint8_t reg,
		     uint8_t base)
{
	if (access.is_vector)
		return;
	if (!access.is_load && access.is_word_sized && is_followed(base))
		hotspot_add_move(out, HOTSPOT_MOVE_STORE, reg == ZERO ? HOTSPOT_NO_REGISTER : reg,
				 base, access.offset);
	else if (access.is_load && access.is_word_sized && reg != ZERO)
		set(out, HOTSPOT_MOVE_LOAD, reg, base, access.offset);
	else if (access.is_load)
		spoil(out, reg);
}

static void add_access(uint32_t bits, struct access access, struct hotspot_instruction *out)
{
	uint8_t base = register_at(bits, 5), first = register_at(bits, 0);
	struct access second = access;

	/* The base is overwritten last. */
	second.offset += WORD;
	if (access.is_pair && first == base)
		transfer(out, second, register_at(bits, 10), base);
	transfer(out, access, first, base);
	if (access.is_pair && first != base)
		transfer(out, second, register_at(bits, 10), base);
	if (access.base_step)
		set(out, HOTSPOT_MOVE_ADD, base, base, access.base_step);
}

/* In both pairs and single registers, 1 steps the base afterwards and 3 beforehand. */
static void set_offset(struct access *access, uint32_t indexing, int64_t offset)
{
	access->offset = indexing == 1 ? 0 : offset;
	access->base_step = indexing & 1 ? offset : 0;
}

/* ld1 and st1 of whole registers, with a step: how the JVM saves its vectors. */
static void read_vector_list(uint32_t bits, struct hotspot_instruction *out)
{
	static const uint8_t counts[16] = {
		[0] = 4, [2] = 4, [4] = 3, [6] = 3, [7] = 1, [8] = 2, [10] = 2
	};
	uint8_t base = register_at(bits, 5);

	if (register_at(bits, 16) == ZERO)
		set(out, HOTSPOT_MOVE_ADD, base, base,
		    counts[arm64_field(bits, 12, 4)] * WORD << arm64_field(bits, 30, 1));
	else
		out->spoiled |= 1U << base;
}

static void read_memory(uint32_t bits, struct hotspot_instruction *out)
{
	uint32_t size = bits >> 30;
	struct access access = { .is_load = arm64_field(bits, 22, 1),
				 .is_vector = arm64_field(bits, 26, 1) };

	if ((bits & 0x3a000000) == 0x28000000) {
		access.is_pair = true;
		access.is_word_sized = size == 2;
		set_offset(&access, arm64_field(bits, 23, 2),
			   arm64_signed_field(bits, 15, 7) *
				   (4 << (access.is_vector ? size : size / 2)));
	} else if ((bits & 0x3b000000) == 0x39000000 || (bits & 0x3b200000) == 0x38000000) {
		access.is_word_sized = size == 3 && !arm64_field(bits, 23, 1);
		if (arm64_field(bits, 24, 1))
			access.offset = (int64_t)arm64_field(bits, 10, 12) << size;
		else
			set_offset(&access, arm64_field(bits, 10, 2),
				   arm64_signed_field(bits, 12, 9));
	} else if ((bits & 0xbfa00000) == 0x0c800000) {
		read_vector_list(bits, out);
		return;
	}
	add_access(bits, access, out);
}

static void read_arithmetic(uint32_t bits, struct hotspot_instruction *out)
{
	uint8_t reg = register_at(bits, 0), base = register_at(bits, 5);
	int64_t number = arm64_field(bits, 10, 12) << 12 * arm64_field(bits, 22, 1);

	if ((bits & 0xbf800000) == 0x91000000) /* add, sub */
		set(out, HOTSPOT_MOVE_ADD, reg, base, arm64_field(bits, 30, 1) ? -number : number);
	else if ((bits & 0xfffffc00) == 0x927cec00 && base != ZERO) /* and with -16 */
		set(out, HOTSPOT_MOVE_AND, reg, base, -16);
	else if ((bits & 0xffe0ffe0) == 0xaa0003e0 && reg != ZERO && register_at(bits, 16) != ZERO)
		set(out, HOTSPOT_MOVE_ADD, reg, register_at(bits, 16), 0); /* mov */
	else if ((bits & 0xbfe00000) == 0x8b200000 || (bits & 0xff800000) == 0x92000000)
		out->spoiled |= 1U << reg; /* the other forms of those three that can set sp */
	else
		spoil(out, reg);
}

void hotspot_arm64_decode(struct cursor code, struct hotspot_instruction *out)
{
	uint32_t bits = cursor_u32(&code), group = arm64_field(bits, 25, 4);

	*out = (struct hotspot_instruction){ .length = ARM64_INSTRUCTION_BYTES };
	if (group == 0)
		out->flow = HOTSPOT_FLOW_LOST;
	else if ((group & 0xe) == 0xa)
		read_control(bits, out);
	else if ((group & 5) == 4)
		read_memory(bits, out);
	else if ((group & 0xe) == 8 || (group & 7) == 5)
		read_arithmetic(bits, out);
}

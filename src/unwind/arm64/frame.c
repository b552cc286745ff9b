#include "unwind/arm64/frame.h"

#define MAX_OFFSET (16 * (int64_t)MIB)
#define LAST_SCRATCH_REGISTER 18

static const struct arm64_value unknown;

void arm64_frame_init(struct arm64_frame *frame)
{
	*frame = (struct arm64_frame){ 0 };
	for (unsigned int number = 0; number <= ARM64_SP; number++)
		frame->registers[number] = (struct arm64_value){ ARM64_FIRST, number, 0 };
}

static struct arm64_value plus(struct arm64_value value, int64_t amount)
{
	amount += value.offset;
	if ((value.kind != ARM64_FIRST && value.kind != ARM64_CONSTANT) || amount > MAX_OFFSET ||
	    amount < -MAX_OFFSET)
		return unknown;
	value.offset = (int32_t)amount;
	return value;
}

/* For the operands in which 31 is the zero register. */
static void set_general(struct arm64_frame *frame, unsigned int number, struct arm64_value value)
{
	if (number != ARM64_SP)
		frame->registers[number] = value;
}

static size_t find_store(const struct arm64_frame *frame, struct arm64_value slot)
{
	size_t i = 0;

	while (i < frame->store_count && (frame->stores[i].slot.base != slot.base ||
					  frame->stores[i].slot.offset != slot.offset))
		i++;
	return i;
}

static bool transfer(struct arm64_frame *frame, unsigned int number, struct arm64_value slot,
		     bool is_load)
{
	bool on_stack =
		slot.kind == ARM64_FIRST && (slot.base == ARM64_SP || slot.base == ARM64_FP);
	size_t index = find_store(frame, slot);

	if (is_load) {
		slot.kind = ARM64_LOADED;
		if (index < frame->store_count)
			slot = frame->stores[index].value;
		set_general(frame, number, on_stack ? slot : unknown);
		return true;
	}
	if (!on_stack || (number != ARM64_FP && number != ARM64_LR))
		return true;
	if (index == ARRAY_SIZE(frame->stores))
		return false;
	frame->store_count += index == frame->store_count;
	frame->stores[index].slot = slot;
	frame->stores[index].value = frame->registers[number];
	return true;
}

struct access {
	int64_t offset;
	bool is_load, is_pair, is_post_indexed, writes_back;
	bool is_followed; /* whole general registers, at a fixed offset from the base */
};

static struct access decode_access(uint32_t bits)
{
	bool is_vector = arm64_field(bits, 26, 1);
	uint32_t size = arm64_field(bits, 30, 2);
	struct access access = { .is_load = !is_vector && arm64_field(bits, 22, 1) };

	if ((bits & 0x3a000000) == 0x28000000) { /* ldp, stp */
		unsigned int scale = is_vector ? 2 + size : 2 + size / 2;

		access.is_pair = true;
		access.is_followed = !is_vector && size == 2;
		access.offset = arm64_signed_field(bits, 15, 7) * (1 << scale);
		access.writes_back = arm64_field(bits, 23, 1);
		access.is_post_indexed = arm64_field(bits, 23, 2) == 1;
	} else if ((bits & 0x3a000000) == 0x38000000) { /* ldr, str and their kin */
		bool is_scaled = arm64_field(bits, 24, 1);
		bool is_unscaled = !is_scaled && !arm64_field(bits, 21, 1);
		bool is_prefetch = size == 3 && arm64_field(bits, 22, 2) == 2;

		access.is_load = !is_vector && !is_prefetch && arm64_field(bits, 22, 2);
		access.is_followed =
			!is_vector && !is_prefetch && size == 3 && (is_scaled || is_unscaled);
		access.offset = is_scaled ? (int64_t)arm64_field(bits, 10, 12) * 8
					  : arm64_signed_field(bits, 12, 9);
		access.writes_back = is_unscaled && arm64_field(bits, 10, 1);
		access.is_post_indexed = is_unscaled && arm64_field(bits, 10, 2) == 1;
	}
	return access;
}

static bool apply_access(struct arm64_frame *frame, uint32_t bits)
{
	struct access access = decode_access(bits);
	struct arm64_value *base = &frame->registers[arm64_field(bits, 5, 5)];
	struct arm64_value slot = plus(*base, access.is_post_indexed ? 0 : access.offset);

	if (access.writes_back)
		*base = plus(*base, access.offset);
	if (!access.is_followed)
		slot = unknown;
	return transfer(frame, arm64_field(bits, 0, 5), slot, access.is_load) &&
	       (!access.is_pair ||
		transfer(frame, arm64_field(bits, 10, 5), plus(slot, 8), access.is_load));
}

static void apply_arithmetic(struct arm64_frame *frame, uint32_t bits)
{
	unsigned int destination = arm64_field(bits, 0, 5);
	struct arm64_value *result = &frame->registers[destination];
	struct arm64_value first = frame->registers[arm64_field(bits, 5, 5)];
	struct arm64_value second = frame->registers[arm64_field(bits, 16, 5)];
	int64_t sign = arm64_field(bits, 30, 1) ? -1 : 1;

	if ((bits & 0xbf800000) == 0x91000000) { /* add, sub: an immediate */
		*result = plus(first,
			       sign * (arm64_field(bits, 10, 12) << 12 * arm64_field(bits, 22, 1)));
	} else if ((bits & 0xbfe00000) == 0x8b200000) { /* add, sub: an extended register */
		bool is_plain = second.kind == ARM64_CONSTANT && arm64_field(bits, 10, 6) == 0x18;

		*result = is_plain ? plus(first, sign * second.offset) : unknown;
	} else if ((bits & 0xff800000) == 0x92000000 || (bits & 0xffe0f800) == 0x04205000) {
		*result = unknown; /* and, which aligns sp; addvl */
	} else if ((bits & 0x7fe00000) == 0x52800000) { /* mov: 16 bits */
		set_general(frame, destination,
			    (struct arm64_value){ ARM64_CONSTANT, 0,
						  (int32_t)arm64_field(bits, 5, 16) });
	} else if ((bits & 0xffe0ffe0) == 0xaa0003e0 && arm64_field(bits, 16, 5) != ARM64_SP) {
		set_general(frame, destination, second); /* mov: a register */
	} else if ((bits & 0x1c000000) == 0x10000000 || (bits & 0x0e000000) == 0x0a000000) {
		set_general(frame, destination, unknown); /* the rest of integer arithmetic */
	}
}

bool arm64_frame_apply(struct arm64_frame *frame, const struct arm64_instruction *instruction)
{
	if (instruction->flow == ARM64_FLOW_CALL || instruction->flow == ARM64_FLOW_CALL_INDIRECT) {
		for (unsigned int number = 0; number <= LAST_SCRATCH_REGISTER; number++)
			frame->registers[number] = unknown;
		frame->registers[ARM64_LR] = unknown;
	} else if ((instruction->bits & 0x0a000000) == 0x08000000) {
		return apply_access(frame, instruction->bits);
	} else {
		apply_arithmetic(frame, instruction->bits);
	}
	return true;
}

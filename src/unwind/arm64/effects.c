#include "unwind/arm64/effects.h"

static const struct value unknown;

/* For the operands in which 31 is the zero register. */
static void set_general(struct trace_values *values, unsigned int number, struct value value)
{
	if (number != ARM64_SP)
		values->registers[number] = value;
}

static void transfer(struct trace_values *values, unsigned int number, struct value address,
		     bool is_load)
{
	if (is_load)
		set_general(values, number, trace_values_load(values, address));
	else
		trace_values_store(values, address,
				   number == ARM64_SP ? unknown : values->registers[number]);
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

static void apply_access(struct trace_values *values, uint32_t bits)
{
	struct access access = decode_access(bits);
	struct value *base = &values->registers[arm64_field(bits, 5, 5)];
	struct value address = value_plus(*base, access.is_post_indexed ? 0 : access.offset);

	if (access.writes_back)
		*base = value_plus(*base, access.offset);
	if (!access.is_followed)
		address = unknown;
	transfer(values, arm64_field(bits, 0, 5), address, access.is_load);
	if (access.is_pair)
		transfer(values, arm64_field(bits, 10, 5), value_plus(address, 8), access.is_load);
}

static void apply_arithmetic(struct trace_values *values, uint32_t bits)
{
	unsigned int destination = arm64_field(bits, 0, 5);
	struct value *result = &values->registers[destination];
	struct value first = values->registers[arm64_field(bits, 5, 5)];
	struct value second = values->registers[arm64_field(bits, 16, 5)];
	int64_t sign = arm64_field(bits, 30, 1) ? -1 : 1;

	if ((bits & 0xbf800000) == 0x91000000) { /* add, sub: an immediate */
		*result = value_plus(
			first, sign * (arm64_field(bits, 10, 12) << 12 * arm64_field(bits, 22, 1)));
	} else if ((bits & 0xbfe00000) == 0x8b200000) { /* add, sub: an extended register */
		bool is_plain = second.kind == VALUE_CONSTANT && arm64_field(bits, 10, 6) == 0x18;

		*result = is_plain ? value_plus(first, sign * second.offset) : unknown;
	} else if ((bits & 0xff800000) == 0x92000000 || (bits & 0xffe0f800) == 0x04205000) {
		*result = unknown; /* and, which aligns sp; addvl */
	} else if ((bits & 0x7fe00000) == 0x52800000) { /* mov: 16 bits */
		set_general(
			values, destination,
			(struct value){ VALUE_CONSTANT, 0, 0, (int32_t)arm64_field(bits, 5, 16) });
	} else if ((bits & 0xffe0ffe0) == 0xaa0003e0 && arm64_field(bits, 16, 5) != ARM64_SP) {
		set_general(values, destination, second); /* mov: a register */
	} else if ((bits & 0x1c000000) == 0x10000000 || (bits & 0x0e000000) == 0x0a000000) {
		set_general(values, destination, unknown); /* the rest of integer arithmetic */
	}
}

void arm64_apply(struct trace_values *values, uint32_t bits)
{
	if ((bits & 0x0a000000) == 0x08000000)
		apply_access(values, bits);
	else
		apply_arithmetic(values, bits);
}

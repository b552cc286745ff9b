#include "unwind/x86/decode.h"

#include "base/macros.h"

/*
 * What follows each opcode:
 *   .  nothing          m  ModRM               p  it is a prefix       x  not decoded
 *   b  one byte         B  ModRM and a byte    w  two bytes            e  three bytes
 *   z  2 or 4 bytes     Z  ModRM and 2 or 4    v  2, 4 or 8 bytes      a  an address
 *   t  ModRM, and an immediate if that makes it `test`
 */
static const char one_byte_forms[16][17] = {
	"mmmmbzxxmmmmbzxx", "mmmmbzxxmmmmbzxx", "mmmmbzpxmmmmbzpx", "mmmmbzpxmmmmbzpx",
	"................", "................", "xxxmppppzZbB....", "bbbbbbbbbbbbbbbb",
	"BZxBmmmmmmmmmmmm", "..........x.....", "aaaa....bz......", "bbbbbbbbvvvvvvvv",
	"BBw.xxBZe.xx.bxx", "mmmmxxx.mmmmmmmm", "bbbbbbbbzzxb....", "p.pp..tt......mm",
};

static const char two_byte_forms[16][17] = {
	"mmmmx.....x.xm.B", "mmmmmmmmmmmmmmmm", "mmmmxxxxmmmmmmmm", "......x.xxxxxxxx",
	"mmmmmmmmmmmmmmmm", "mmmmmmmmmmmmmmmm", "mmmmmmmmmmmmmmmm", "BBBBmmm.mmmmmmmm",
	"zzzzzzzzzzzzzzzz", "mmmmmmmmmmmmmmmm", "xx.mBmxxxx.mBmmm", "mmmmmmmmmmBmmmmm",
	"mmBmBBBm........", "mmmmmmmmmmmmmmmm", "mmmmmmmmmmmmmmmm", "mmmmmmmmmmmmmmmm",
};

enum {
	REX_B = 1,
	REX_X = 2,
	REX_R = 4,
	REX_W = 8,
};

struct decoder {
	struct cursor code;
	bool is_64_bit;
	bool short_operands, short_addresses;
	uint8_t rex;
	struct x86_instruction *out;
};

static char form_of(uint8_t map, uint8_t opcode)
{
	if (map > 1)
		return map == 3 ? 'B' : 'm';
	return (map ? two_byte_forms : one_byte_forms)[opcode >> 4][opcode & 15];
}

/* Returns the first byte that is no prefix. */
static uint8_t read_prefixes(struct decoder *decoder)
{
	for (;;) {
		uint8_t byte = cursor_u8(&decoder->code);

		if (decoder->is_64_bit && byte >> 4 == 4) {
			decoder->rex = byte;
			continue;
		}
		if (form_of(0, byte) != 'p')
			return byte;
		decoder->rex = 0;
		if (byte == 0xf2 || byte == 0xf3 || (byte == 0x66 && !decoder->out->prefix))
			decoder->out->prefix = byte;
		decoder->short_operands |= byte == 0x66;
		decoder->short_addresses |= byte == 0x67;
	}
}

/* Returns the opcode map that a VEX or EVEX prefix selects. */
static uint8_t read_vector_prefix(struct decoder *decoder, uint8_t first)
{
	static const uint8_t prefixes[] = { 0, 0x66, 0xf3, 0xf2 };
	uint8_t second = cursor_u8(&decoder->code);
	uint8_t map = first == 0xc5 ? 1 : second & 7;

	/* In 32-bit code the same bytes with a memory operand are older instructions. */
	if (map == 0 || (!decoder->is_64_bit && second >> 6 != 3))
		cursor_fail(&decoder->code);

	uint8_t last = first == 0xc5 ? second : cursor_u8(&decoder->code);
	/* It holds the bits of REX, and one more register, inverted. */
	if (decoder->is_64_bit)
		decoder->rex =
			(second ^ 0xff) >> 5 & (first == 0xc5 ? REX_R : REX_R | REX_X | REX_B);
	decoder->out->vex_register = (last ^ 0xff) >> 3 & (decoder->is_64_bit ? 15 : 7);
	decoder->out->prefix = prefixes[last & 3];
	cursor_skip(&decoder->code, first == 0x62);
	return map;
}

static void read_opcode(struct decoder *decoder)
{
	struct x86_instruction *out = decoder->out;

	out->opcode = read_prefixes(decoder);
	if (out->opcode == 0xc4 || out->opcode == 0xc5 || out->opcode == 0x62) {
		out->map = read_vector_prefix(decoder, out->opcode);
		out->opcode = cursor_u8(&decoder->code);
	} else if (out->opcode == 0x0f) {
		out->map = 1;
		out->opcode = cursor_u8(&decoder->code);
		if (out->opcode == 0x38 || out->opcode == 0x3a) {
			out->map = out->opcode == 0x38 ? 2 : 3;
			out->opcode = cursor_u8(&decoder->code);
		}
	}
}

static int64_t read_signed(struct decoder *decoder, size_t size)
{
	if (size == 0)
		return 0;

	size_t spare_bits = 64 - 8 * size;
	return (int64_t)(cursor_uint(&decoder->code, size) << spare_bits) >> spare_bits;
}

static uint8_t extend(const struct decoder *decoder, uint8_t number, uint8_t rex_bit)
{
	return (number & 7) | (decoder->rex & rex_bit ? 8 : 0);
}

static void read_modrm(struct decoder *decoder)
{
	struct x86_instruction *out = decoder->out;
	uint8_t modrm = cursor_u8(&decoder->code);
	uint8_t mode = modrm >> 6;
	uint8_t base = modrm & 7;

	out->extension = modrm >> 3 & 7;
	out->reg = extend(decoder, out->extension, REX_R);
	if (mode == 3) {
		out->rm = extend(decoder, base, REX_B);
		return;
	}
	if (decoder->short_addresses && !decoder->is_64_bit)
		cursor_fail(&decoder->code); /* 16-bit addressing */
	out->is_ip_relative = decoder->is_64_bit && mode == 0 && base == X86_BP;
	if (base == X86_SP) {
		uint8_t sib = cursor_u8(&decoder->code);

		out->has_index = extend(decoder, sib >> 3, REX_X) != X86_SP;
		base = sib & 7;
	}

	bool has_base = mode != 0 || base != X86_BP;
	if (has_base && !out->has_index)
		out->base = extend(decoder, base, REX_B);
	if (mode != 0 || !has_base)
		out->displacement = (int32_t)read_signed(decoder, mode == 1 ? 1 : 4);
}

static size_t immediate_size(const struct decoder *decoder, char form)
{
	size_t operand_size = decoder->short_operands && !(decoder->rex & REX_W) ? 2 : 4;

	switch (form) {
	case 'b':
	case 'B':
		return 1;
	case 'w':
		return 2;
	case 'e':
		return 3;
	case 'z':
	case 'Z':
		return operand_size;
	case 'v':
		return decoder->rex & REX_W ? 8 : operand_size;
	case 'a':
		return (decoder->is_64_bit ? 8U : 4U) >> decoder->short_addresses;
	case 't':
		if (decoder->out->extension > 1)
			return 0;
		return decoder->out->opcode & 1 ? operand_size : 1;
	default:
		return 0;
	}
}

static enum x86_flow flow_of(const struct x86_instruction *instruction)
{
	switch (instruction->map << 8 | instruction->opcode) {
	case 0x70 ... 0x7f:
	case 0xe0 ... 0xe3:
	case 0x180 ... 0x18f:
		return X86_FLOW_BRANCH;
	case 0xe8:
		return X86_FLOW_CALL;
	case 0xe9:
	case 0xeb:
		return X86_FLOW_JUMP;
	case 0xc2:
	case 0xc3:
		return X86_FLOW_RETURN;
	case 0xcc: /* int3, hlt, ud2, ud1 */
	case 0xf4:
	case 0x10b:
	case 0x1b9:
		return X86_FLOW_TRAP;
	case 0xff:
		if (instruction->extension == 2)
			return X86_FLOW_CALL_INDIRECT;
		return instruction->extension == 4 ? X86_FLOW_JUMP_INDIRECT : X86_FLOW_NEXT;
	default:
		return X86_FLOW_NEXT;
	}
}

bool x86_decode(struct cursor code, bool is_64_bit, struct x86_instruction *instruction)
{
	size_t available = MIN(code.left, X86_MAX_INSTRUCTION_BYTES);
	struct decoder decoder = { .code = cursor_take(&code, available),
				   .is_64_bit = is_64_bit,
				   .out = instruction };

	*instruction = (struct x86_instruction){ .rm = X86_NO_REGISTER,
						 .base = X86_NO_REGISTER,
						 .vex_register = X86_NO_REGISTER };
	read_opcode(&decoder);

	char form = form_of(instruction->map, instruction->opcode);
	if (form == 'm' || form == 'B' || form == 'Z' || form == 't')
		read_modrm(&decoder);
	else
		instruction->reg = extend(&decoder, instruction->opcode, REX_B);
	instruction->immediate = read_signed(&decoder, immediate_size(&decoder, form));
	instruction->is_word_sized = is_64_bit ? decoder.rex & REX_W : !decoder.short_operands;
	instruction->has_rex = decoder.rex != 0;
	instruction->length = (uint8_t)(available - decoder.code.left);
	instruction->flow = flow_of(instruction);
	return form != 'x' && !decoder.code.failed;
}

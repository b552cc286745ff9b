#include "runtime/cpython/layout.h"

#include "base/macros.h"

#define COOKIE "xdebugpy"
#define WORD_BYTES 8
#define MAX_STRUCTURE_BYTES (16 * MIB)

#define SAME_UP_TO_3_12                                                                      \
	.interpreter_next = 0, .thread_next = 8, .thread_interpreter = 16, .object_type = 8, \
	.type_flags = 168, .bytes_size = 16, .bytes_data = 32, .string_length = 16,          \
	.string_state = 32, .string_kind_bit = 2

static const struct {
	uint64_t code_size;
	struct python_abi abi;
} tables[] = {
	{ .code_size = 176,
	  .abi = { .minor_version = 9,
		   .runtime_interpreters = 32,
		   .interpreter_threads = 8,
		   .thread_id = 176,
		   .thread_frame = 24,
		   .frame_previous = 24,
		   .frame_code = 32,
		   .frame_instruction = 104,
		   .code_name = 112,
		   .code_filename = 104,
		   .code_first_line = 40,
		   .code_line_table = 120,
		   .string_ascii_data = 48,
		   .string_compact_data = 72,
		   SAME_UP_TO_3_12 } },
	{ .code_size = 176,
	  .abi = { .minor_version = 10,
		   .runtime_interpreters = 32,
		   .interpreter_threads = 8,
		   .thread_id = 176,
		   .thread_frame = 24,
		   .thread_cframe = 48,
		   .cframe_previous = 8,
		   .frame_previous = 24,
		   .frame_code = 32,
		   .frame_instruction = 96,
		   .code_name = 112,
		   .code_filename = 104,
		   .code_first_line = 40,
		   .code_line_table = 120,
		   .string_ascii_data = 48,
		   .string_compact_data = 72,
		   SAME_UP_TO_3_12 } },
	{ .code_size = 184,
	  .abi = { .minor_version = 11,
		   .runtime_interpreters = 40,
		   .interpreter_threads = 16,
		   .thread_id = 152,
		   .thread_cframe = 56,
		   .cframe_frame = 8,
		   .cframe_previous = 16,
		   .frame_previous = 48,
		   .frame_code = 32,
		   .frame_instruction = 56,
		   .frame_is_entry = 68,
		   .code_name = 128,
		   .code_filename = 112,
		   .code_first_line = 72,
		   .code_line_table = 136,
		   .code_bytecode = 184,
		   .string_ascii_data = 48,
		   .string_compact_data = 72,
		   SAME_UP_TO_3_12 } },
	{ .code_size = 192,
	  .abi = { .minor_version = 12,
		   .runtime_interpreters = 40,
		   .interpreter_threads = 72,
		   .thread_id = 136,
		   .thread_cframe = 56,
		   .cframe_frame = 0,
		   .cframe_previous = 8,
		   .frame_previous = 8,
		   .frame_code = 0,
		   .frame_instruction = 56,
		   .frame_owner = 70,
		   .code_name = 128,
		   .code_filename = 112,
		   .code_first_line = 68,
		   .code_line_table = 136,
		   .code_bytecode = 192,
		   .string_ascii_data = 40,
		   .string_compact_data = 56,
		   SAME_UP_TO_3_12 } },
};

bool python_layout_from_table(unsigned int minor, uint64_t code_size, struct python_abi *abi)
{
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
		if (tables[i].abi.minor_version == minor && tables[i].code_size == code_size) {
			*abi = tables[i].abi;
			return true;
		}
	}
	return false;
}

/*
 * _Py_DebugOffsets is a row of 64-bit words, in a group for each structure: its size, and then the
 * offsets of some members. These are the words at which the groups begin.
 */
static const struct groups {
	uint8_t minor;
	uint8_t runtime, interpreter, thread, frame, code, object, type, bytes, string;
	uint8_t thread_id_place; /* within its group; other members have kept theirs */
} groups_by_version[] = {
	{ 13, 3, 6, 19, 28, 34, 44, 46, 64, 67, 5 },
	{ 14, 3, 6, 22, 31, 39, 50, 52, 74, 77, 5 },
	{ 15, 3, 6, 22, 39, 47, 58, 60, 86, 89, 8 },
};

struct offsets {
	struct cursor words;
	bool is_wrong;
};

static uint64_t word_at(struct offsets *offsets, size_t index)
{
	struct cursor word = cursor_from(offsets->words, index * WORD_BYTES);
	uint64_t value = cursor_u64(&word);

	offsets->is_wrong |= word.failed;
	return value;
}

/* The offset at that place in a group, of a member that must be aligned and in its structure. */
static uint32_t member(struct offsets *offsets, size_t group, size_t place, size_t alignment)
{
	uint64_t size = word_at(offsets, group), offset = word_at(offsets, group + place);

	offsets->is_wrong |= size > MAX_STRUCTURE_BYTES || offset >= size || offset % alignment;
	return (uint32_t)offset;
}

static void read_members(struct offsets *offsets, const struct groups *at, struct python_abi *abi)
{
	abi->runtime_interpreters = member(offsets, at->runtime, 2, 8);
	abi->interpreter_next = member(offsets, at->interpreter, 2, 8);
	abi->interpreter_threads = member(offsets, at->interpreter, 3, 8);
	abi->thread_next = member(offsets, at->thread, 2, 8);
	abi->thread_interpreter = member(offsets, at->thread, 3, 8);
	abi->thread_frame = member(offsets, at->thread, 4, 8);
	abi->thread_id = member(offsets, at->thread, at->thread_id_place, 8);
	abi->frame_previous = member(offsets, at->frame, 1, 8);
	abi->frame_code = member(offsets, at->frame, 2, 8);
	abi->frame_instruction = member(offsets, at->frame, 3, 8);
	abi->frame_owner = member(offsets, at->frame, 5, 1);
	abi->code_filename = member(offsets, at->code, 1, 8);
	abi->code_name = member(offsets, at->code, 3, 8);
	abi->code_line_table = member(offsets, at->code, 4, 8);
	abi->code_first_line = member(offsets, at->code, 5, 4);
	abi->code_bytecode = member(offsets, at->code, 9, 2);
	abi->object_type = member(offsets, at->object, 1, 8);
	abi->type_flags = member(offsets, at->type, 3, 8);
	abi->bytes_size = member(offsets, at->bytes, 1, 8);
	abi->bytes_data = member(offsets, at->bytes, 2, 1);
	abi->string_state = member(offsets, at->string, 1, 4);
	abi->string_length = member(offsets, at->string, 2, 8);
	abi->string_ascii_data = member(offsets, at->string, 3, 8);
}

static const struct groups *groups_of(unsigned int minor)
{
	for (size_t i = 0; i < ARRAY_SIZE(groups_by_version); i++) {
		if (groups_by_version[i].minor == minor)
			return &groups_by_version[i];
	}
	return NULL;
}

bool python_layout_from_debug_offsets(unsigned int minor, struct cursor runtime,
				      struct python_abi *abi)
{
	const struct groups *at = groups_of(minor);
	struct offsets offsets = { .words = runtime };
	struct cursor cookie = cursor_take(&runtime, strlen(COOKIE));
	uint64_t version = cursor_u64(&runtime), free_threaded = cursor_u64(&runtime);

	if (!at || runtime.failed || memcmp(cookie.pos, COOKIE, cookie.left) != 0 ||
	    version >> 16 != (3 << 8 | minor) || free_threaded > 1)
		return false;

	*abi = (struct python_abi){ .minor_version = minor, .string_kind_bit = 2 };
	read_members(&offsets, at, abi);
	abi->string_compact_data = abi->string_ascii_data + 2 * WORD_BYTES; /* UTF-8 and its size */
	if (free_threaded && minor >= 14) {
		abi->frame_bytecode_copy = member(&offsets, at->frame, 7, 4);
		abi->code_bytecode_copies = member(&offsets, at->code, 10, 8);
		abi->string_kind_bit = 8;
	}
	return !offsets.is_wrong;
}

/* Describes a code object by its name, filename, first line and, with --lines, its line table. */
#pragma once

#include "runtime/cpython/bpf/thread.h"

#define PY_TPFLAGS_UNICODE_SUBCLASS (1UL << 28)
/* In a string's state, counted from its kind. */
#define PYTHON_STRING_KIND 7
#define PYTHON_STRING_COMPACT 8
#define PYTHON_STRING_ASCII 16

static __always_inline __u64 python_field(const struct python_walker *walker, __u64 offset)
{
	return script_field(&walker->script, offset);
}

VERIFIED_ONCE int python_copy_string(__u64 string, __u64 is_filename)
{
	struct python_walker *walker = python_walker();
	if (!walker || !script_open_object(&walker->script, string))
		return false;

	const struct python_abi *abi = &walker->abi;
	__u64 type = python_field(walker, abi->object_type);
	if (!type || (type != walker->string_type &&
		      !(read_user_word(type + abi->type_flags) & PY_TPFLAGS_UNICODE_SUBCLASS)))
		return false;
	walker->string_type = type;

	__u64 state = python_field(walker, abi->string_state) >> (abi->string_kind_bit & 31);
	__u64 char_bytes = state & PYTHON_STRING_KIND;
	if (!char_bytes || char_bytes & (char_bytes - 1))
		return false;

	__u64 data = string + abi->string_compact_data;
	if (!(state & PYTHON_STRING_COMPACT))
		data = read_user_word(data);
	else if (state & PYTHON_STRING_ASCII)
		data = string + abi->string_ascii_data;

	__u64 size = python_field(walker, abi->string_length) * char_bytes;
	if (is_filename)
		return script_add_part(&walker->script, RECORD_PART_FILE, data, size, char_bytes);
	return script_add_part(&walker->script, RECORD_PART_NAME, data, size, char_bytes);
}

/* Sets the key of the code, to 0 if it cannot be read. False if it is to be left out. */
VERIFIED_ONCE int python_identify_code(__u64 code)
{
	struct python_walker *walker = python_walker();
	if (!walker)
		return false;

	struct script_walker *script = &walker->script;
	const struct python_abi *abi = &walker->abi;
	if (script_recall_code(script, code) || !script_open_object(script, code))
		return true;
	/* 3.11 drops a frame's code before the frame, and callbacks may then reuse its names. */
	if (abi->minor_version == 11 && script->depth && !script->head[0])
		return true;

	__u64 name = python_field(walker, abi->code_name);
	__u64 filename = python_field(walker, abi->code_filename);
	__u64 table = settings.wants_lines ? python_field(walker, abi->code_line_table) : 0;

	script_begin_code(script, (__s32)python_field(walker, abi->code_first_line));
	if (!python_copy_string(name, false) || !python_copy_string(filename, true))
		return true;
	/* From 3.13, a shim that tracebacks hide lies between __init__() and its caller. */
	if (!script->code.first_line && name == filename)
		return false;
	/* One that cannot be read counts as cut. */
	if (settings.wants_lines)
		script_add_part(script, RECORD_PART_LINES, table + abi->bytes_data,
				table ? read_user_word(table + abi->bytes_size) : 1, 1);
	script_end_code(script, code, 0);
	return true;
}

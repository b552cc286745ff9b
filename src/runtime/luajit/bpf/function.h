/* Reads a function, and adds a frame of it. */
#pragma once

#include "runtime/luajit/bpf/walker.h"

#define LUAJIT_MAX_VARIABLE_BYTES 192

/* A C function goes by its number, from 1. */
#define LUAJIT_LUA_FUNCTION 0
#define LUAJIT_NO_FUNCTION (-1)
#define LUAJIT_STAND_IN (-2) /* some frames have their coroutine in its place */

/* Tells which of those the value is, and sets the walker's code. It leaves a prototype open. */
VERIFIED_ONCE int luajit_read_function(__u64 value)
{
	struct luajit_walker *walker = luajit_walker();
	if (!walker)
		return LUAJIT_NO_FUNCTION;

	struct script_walker *script = &walker->script;
	if (!script_open_object(script, value & LUAJIT_POINTER_MASK))
		return LUAJIT_NO_FUNCTION;

	__u8 type = (__u8)script_field(script, LUAJIT_OBJECT_TYPE);
	__u8 number = (__u8)script_field(script, LUAJIT_FUNCTION_NUMBER);
	if (type != LUAJIT_IS_FUNCTION)
		return type == LUAJIT_IS_THREAD ? LUAJIT_STAND_IN : LUAJIT_NO_FUNCTION;

	walker->code = script_field(script, LUAJIT_FUNCTION_CODE);
	walker->code_bytes = 4; /* one instruction calls a C function */
	if (number != LUAJIT_LUA_FUNCTION)
		return number;
	if (!script_open_object(script, walker->code - LUAJIT_PROTO_BYTES))
		return LUAJIT_NO_FUNCTION;
	walker->code_bytes = 4 * (__u32)script_field(script, LUAJIT_PROTO_CODE_COUNT);
	return LUAJIT_LUA_FUNCTION;
}

/* A pc points past its instruction. */
static __always_inline bool luajit_holds(const struct luajit_walker *walker, __u64 pc)
{
	return pc % 4 == 0 && pc - walker->code <= walker->code_bytes;
}

/* In the open prototype, or 0. The table leaves out the first instruction. */
static __always_inline __s32 luajit_line(const struct luajit_walker *walker)
{
	const struct script_walker *script = &walker->script;
	__u64 lines = script_field(script, LUAJIT_PROTO_LINES);
	__u32 first = (__u32)script_field(script, LUAJIT_PROTO_FIRST_LINE);
	__u32 count = (__u32)script_field(script, LUAJIT_PROTO_LINE_COUNT), line;
	__u64 index = (walker->pc - walker->code) / 4;
	__u64 size = count < 1 << 8 ? 1 : count < 1 << 16 ? 2 : 4;

	if (!lines || !luajit_holds(walker, walker->pc))
		return 0;
	if (index < 2)
		return (__s32)first;
	if (!read_user(&line, sizeof(line), lines + (index - 2) * size))
		return 0;
	return (__s32)(first + (line & ~(~0ULL << 8 * size)));
}

/*
 * Sets the key of the open prototype's code, to 0 if it cannot be read. A prototype has no name.
 * Its number of lines goes as the version and its parameters as the owner, to find that by.
 */
VERIFIED_ONCE int luajit_identify_prototype(void)
{
	struct luajit_walker *walker = luajit_walker();
	if (!walker || script_recall_code(&walker->script, walker->script.object))
		return 0;

	struct script_walker *script = &walker->script;
	__u64 chunk = script_field(script, LUAJIT_PROTO_CHUNK);
	struct {
		__u32 length;
		char text[4];
	} name;

	if (!read_user(&name, sizeof(name), chunk + LUAJIT_STRING_LENGTH))
		return 0;

	__s32 line = (__s32)script_field(script, LUAJIT_PROTO_FIRST_LINE);
	__u32 lines = (__u32)script_field(script, LUAJIT_PROTO_LINE_COUNT);
	__u8 count = (__u8)script_field(script, LUAJIT_PROTO_PARAMETER_COUNT);
	__u64 variables = script_field(script, LUAJIT_PROTO_VARIABLES);
	__u64 bytes = script->object + (__u32)script_field(script, LUAJIT_PROTO_SIZE) - variables;
	__u64 skipped = line != LUAJIT_BUILT_IN;
	/* Any other chunk is named by its whole source, which may hold secrets. */
	__u8 kind = name.text[0] == '@'		      ? LUAJIT_CODE_IN_FILE
		    : name.text[0] == '=' || !skipped ? LUAJIT_CODE_IN_NAMED_CHUNK
						      : LUAJIT_CODE_IN_STRING;

	script_begin_code(script, variables || !skipped ? line : LUAJIT_STRIPPED);
	script->code.version = lines < LUAJIT_MANY_LINES ? (__u16)lines : LUAJIT_MANY_LINES;
	script->code.traits =
		kind + LUAJIT_CODE_KINDS *
			       (count < LUAJIT_MANY_PARAMETERS ? count : LUAJIT_MANY_PARAMETERS);
	if (kind != LUAJIT_CODE_IN_STRING &&
	    !script_add_text(RECORD_PART_FILE, chunk + LUAJIT_STRING_TEXT + skipped,
			     name.length - skipped))
		return 0;
	if (kind == LUAJIT_CODE_IN_FILE && variables && count &&
	    !script_add_text(RECORD_PART_OWNER, variables,
			     bytes < LUAJIT_MAX_VARIABLE_BYTES ? bytes : LUAJIT_MAX_VARIABLE_BYTES))
		return 0;
	script_end_code(script, script->object, 0);
	return 0;
}

/* The same, for code that is not Lua. No object lies at an address as low as these numbers. */
VERIFIED_ONCE int luajit_identify_native(__u64 kind, __u64 number)
{
	struct script_walker *script = script_walker();
	__u64 address = number * LUAJIT_CODE_KINDS + kind;

	if (!script || script_recall_code(script, address))
		return 0;
	script_begin_code(script, (__s32)number);
	script->code.traits = (__u8)kind;
	script_end_code(script, address, 0);
	return 0;
}

static __always_inline void luajit_add_record(struct luajit_walker *walker, __s32 line)
{
	script_add_record(&walker->script, (struct script_frame_record){ walker->script.code.key,
									 line, walker->detail });
	walker->detail = 0;
}

/* At the walker's pc. Returns whether to go on. */
VERIFIED_ONCE int luajit_add_function(__u64 value)
{
	int number = luajit_read_function(value);
	struct luajit_walker *walker = luajit_walker();

	if (!walker || !script_has_room(&walker->script))
		return false;
	if (number == LUAJIT_STAND_IN)
		return true;
	if (number == LUAJIT_NO_FUNCTION ||
	    (walker->is_pc_certain && !luajit_holds(walker, walker->pc)))
		return luajit_fail(walker);

	__s32 line = settings.wants_lines && !number ? luajit_line(walker) : 0;
	if (number)
		luajit_identify_native(LUAJIT_CODE_IN_C, number);
	else
		luajit_identify_prototype();
	luajit_add_record(walker, line);
	return true;
}

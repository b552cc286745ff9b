#include "runtime/luajit/builtins.h"

#include <stdio.h>

#define HEAD_BYTES 3 /* the first function's number, and two that are of no use here */

/* An item's first byte is its kind, or else has a length in six bits. */
enum item {
	ITEM_STRING = 0xc0, /* all below are functions */
	ITEM_BYTECODE = 0xf9,
	ITEM_SET,
	ITEM_NUMBER,
	ITEM_COPY,
	ITEM_LAST_FUNCTION,
	ITEM_UNUSED_NUMBER,
	ITEM_END,
};

static const struct {
	const char *prefix;
	const char *start; /* the table's first items */
} libraries[LUAJIT_LIBRARIES] = {
	{ "", "\106assert\303nil" },	     { "coroutine.", "\6status\7running" },
	{ "math.", "\103abs\205floor" },     { "bit.", "\105tobit\104bnot" },
	{ "string.", "\371\3len" },	     { "table.", "\371\10foreachi" },
	{ "file:", "\5close\4read\5write" }, { "io.", "\374\2\300\372\4open" },
	{ "os.", "\7execute\6remove" },	     { "debug.", "\13getregistry\14getmetatable" },
	{ "ffi.", "\4cdef\3new" },
};

void luajit_builtins_locate(struct cursor constants, uint64_t vaddr, struct luajit_layout *layout)
{
	for (size_t i = 0; i < LUAJIT_LIBRARIES; i++) {
		const char *start = libraries[i].start;
		const uint8_t *found = memmem(constants.pos, constants.left, start, strlen(start));

		if (found && found - constants.pos >= HEAD_BYTES)
			layout->library_vaddrs[i] =
				vaddr + (uint64_t)(found - constants.pos) - HEAD_BYTES;
	}
}

/* A function that is written in Lua knows its own name, and has no number. */
static void skip_bytecode(struct cursor *table)
{
	cursor_skip(table, cursor_u8(table) + 3U); /* its name, flags, parameters and frame size */

	uint8_t upvalues = cursor_u8(table);
	uint64_t objects = cursor_uleb(table), numbers = cursor_uleb(table);

	cursor_skip(table, 4 * cursor_uleb(table));
	if (upvalues || objects)
		cursor_fail(table);
	for (; numbers && !table->failed; numbers--) {
		if (cursor_uleb(table) & 1) /* it is no integer, and has a second half */
			cursor_uleb(table);
	}
}

void luajit_builtins_read(struct luajit_builtins *builtins, size_t library, struct cursor table)
{
	uint8_t number = cursor_u8(&table);

	cursor_skip(&table, HEAD_BYTES - 1);
	for (uint8_t item; (item = cursor_u8(&table)) != ITEM_END && !table.failed;) {
		struct cursor name = cursor_take(&table, item < ITEM_BYTECODE ? item % 64 : 0);

		if (item < ITEM_STRING && name.left)
			snprintf(builtins->names[number], sizeof(builtins->names[number]), "%s%.*s",
				 libraries[library].prefix, (int)name.left, (const char *)name.pos);
		if (item < ITEM_STRING || item == ITEM_UNUSED_NUMBER)
			number++;
		else if (item == ITEM_BYTECODE)
			skip_bytecode(&table);
		else if (item == ITEM_NUMBER || item == ITEM_COPY)
			cursor_skip(&table, item == ITEM_NUMBER ? sizeof(double) : 1);
	}
}

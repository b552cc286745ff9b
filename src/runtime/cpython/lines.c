#include "runtime/cpython/lines.h"

#define NO_LINE 0
#define CODE_UNIT_BYTES 2

/* 3.10 */
#define DELTA_OF_NO_LINE (-128)

/* From 3.11. The forms below FORM_SAME_LINE stay on the line too. */
#define ENTRY_START 0x80
#define VARINT_BITS 6
#define VARINT_GOES_ON (1U << VARINT_BITS)

enum location_form {
	FORM_SAME_LINE = 10,
	FORM_NEXT_LINE,
	FORM_LINE_AFTER_NEXT,
	FORM_NO_COLUMNS,
	FORM_LONG,
	FORM_NO_LINE,
};

/* Each pair gives the distance to where a line starts. The last line runs to the code's end. */
static int64_t line_in_lnotab(struct script_lines table, uint32_t code_offset)
{
	int64_t line = table.first_line;
	uint64_t start = 0;

	while (table.bytes.left >= 2) {
		start += cursor_u8(&table.bytes);
		if (start > code_offset)
			return line;
		line += (int8_t)cursor_u8(&table.bytes);
	}
	return table.is_cut ? NO_LINE : line;
}

/* Each pair gives the length of a range of code, and its line. */
static int64_t line_in_ranges(struct script_lines table, uint32_t code_offset)
{
	int64_t line = table.first_line;
	uint64_t end = 0;

	while (table.bytes.left >= 2) {
		end += cursor_u8(&table.bytes);

		int8_t delta = (int8_t)cursor_u8(&table.bytes);
		if (delta != DELTA_OF_NO_LINE)
			line += delta;
		if (end > code_offset)
			return delta == DELTA_OF_NO_LINE ? NO_LINE : line;
	}
	return NO_LINE;
}

static int64_t read_signed_varint(struct cursor *bytes)
{
	uint64_t value = 0;

	for (unsigned int shift = 0; shift < 32; shift += VARINT_BITS) {
		uint8_t byte = cursor_u8(bytes);

		value |= (uint64_t)(byte % VARINT_GOES_ON) << shift;
		if (!(byte & VARINT_GOES_ON))
			return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
	}
	cursor_fail(bytes);
	return 0;
}

static int64_t line_in_locations(struct script_lines table, uint32_t code_offset)
{
	int64_t line = table.first_line;
	uint64_t end = 0;

	while (table.bytes.left) {
		uint8_t head = cursor_u8(&table.bytes);
		unsigned int form = head >> 3 & 15;

		if (!(head & ENTRY_START))
			continue; /* columns */
		if (form == FORM_NO_COLUMNS || form == FORM_LONG)
			line += read_signed_varint(&table.bytes);
		else if (form == FORM_NEXT_LINE || form == FORM_LINE_AFTER_NEXT)
			line += form - FORM_SAME_LINE;
		end += ((head & 7) + UINT64_C(1)) * CODE_UNIT_BYTES;
		if (end > code_offset)
			return form == FORM_NO_LINE || table.bytes.failed ? NO_LINE : line;
	}
	return NO_LINE;
}

uint32_t python_line_at(struct script_lines table, uint32_t code_offset)
{
	int64_t line;

	if (table.version >= 11)
		line = line_in_locations(table, code_offset);
	else if (table.version == 10)
		line = line_in_ranges(table, code_offset);
	else
		line = line_in_lnotab(table, code_offset);
	return line > 0 && line <= INT32_MAX ? (uint32_t)line : NO_LINE;
}

/* The description of a Python code object: a few numbers, its name, its file and its line table. */
#include "../fuzz.h"
#include "base/cursor.h"
#include "base/macros.h"
#include "base/utf8.h"
#include "runtime/cpython/codes.h"

static struct python_string take_string(struct cursor *input)
{
	uint8_t form = cursor_u8(input);
	struct cursor bytes = cursor_take(input, cursor_u8(input) % 32);

	return (struct python_string){ bytes.pos, bytes.left, form % 8, form & 8 };
}

static void check_utf8(const char *text)
{
	for (size_t left = strlen(text), len; left; text += len, left -= len) {
		len = utf8_char_len(text, left);
		FUZZ_CHECK(len);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cursor input = cursor_over(data, size);
	struct python_codes *codes = python_codes_new((struct python_forgetter){ 0 }, MIB);
	struct python_code code = { .key = 1, .minor_version = 9 + cursor_u8(&input) % 3 };
	struct python_frame frame = { .code_key = 1, .instruction = (int16_t)cursor_u16(&input) };

	code.first_line = (int32_t)cursor_u32(&input);
	code.name = take_string(&input);
	code.filename = take_string(&input);
	code.line_table = input.pos;
	code.line_table_size = input.left;
	python_codes_learn(codes, &(struct python_stack){ .codes = &code, .code_count = 1 });

	struct python_place whole = python_codes_find(codes, &frame);
	fuzz_touch_string(whole.name);
	fuzz_touch_string(whole.file);
	if (whole.name && code.name.char_bytes == 1)
		check_utf8(whole.name);

	/* Half of a table gives the same line, or none. */
	code.key = frame.code_key = 2;
	code.line_table_size /= 2;
	code.line_table_cut = true;
	python_codes_learn(codes, &(struct python_stack){ .codes = &code, .code_count = 1 });

	uint32_t line = python_codes_find(codes, &frame).line;
	FUZZ_CHECK(!line || line == whole.line);
	python_codes_free(codes);
	return 0;
}

/* The description of a Python code object: a few numbers, its name, its file and its line table. */
#include "../fuzz.h"
#include "base/cursor.h"
#include "base/macros.h"
#include "base/utf8.h"
#include "runtime/cpython/cpython.h"
#include "runtime/script/codes.h"

static struct script_string take_string(struct cursor *input)
{
	uint8_t form = cursor_u8(input);
	struct cursor bytes = cursor_take(input, cursor_u8(input) % 32);

	return (struct script_string){ bytes.pos, bytes.left, form % 8, form & 8 };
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
	struct script_codes *codes = script_codes_new(event_source_none, MIB);
	struct script_code code = { .key = 1, .version = 9 + cursor_u8(&input) % 3 };
	struct script_frame frame = { .code_key = 1, .position = (int16_t)cursor_u16(&input) };

	code.first_line = (int32_t)cursor_u32(&input);
	code.name = take_string(&input);
	code.file = take_string(&input);
	code.lines = (struct script_string){ input.pos, input.left, 1, false };
	script_codes_learn(codes, cpython_runtime.script,
			   &(struct script_stack){ .codes = &code, .code_count = 1 });

	struct script_source whole = script_codes_find(codes, &frame);
	fuzz_touch_string(whole.name);
	fuzz_touch_string(whole.file);
	if (whole.name && code.name.char_bytes == 1)
		check_utf8(whole.name);

	/* Half of a table gives the same line, or none. */
	code.key = frame.code_key = 2;
	code.lines.size /= 2;
	code.lines.cut = true;
	script_codes_learn(codes, cpython_runtime.script,
			   &(struct script_stack){ .codes = &code, .code_count = 1 });

	uint32_t line = script_codes_find(codes, &frame).line;
	FUZZ_CHECK(!line || line == whole.line);
	script_codes_free(codes);
	return 0;
}

#include "runtime/cpython/text.h"

#include "base/alloc.h"
#include "base/cursor.h"

#define REPLACEMENT 0xfffd
#define LAST_CODE_POINT 0x10ffff
#define FIRST_SURROGATE 0xd800
#define LAST_SURROGATE 0xdfff
/* PEP 383 */
#define FIRST_ESCAPED_BYTE 0xdc80
#define LAST_ESCAPED_BYTE 0xdcff

static size_t encode(uint32_t point, uint8_t *out)
{
	static const uint8_t first_byte_marks[] = { [2] = 0xc0, [3] = 0xe0, [4] = 0xf0 };

	if ((point && point < 0x80) ||
	    (point >= FIRST_ESCAPED_BYTE && point <= LAST_ESCAPED_BYTE)) {
		out[0] = (uint8_t)point;
		return 1;
	}
	if (!point || point > LAST_CODE_POINT ||
	    (point >= FIRST_SURROGATE && point <= LAST_SURROGATE))
		point = REPLACEMENT;

	size_t len = 2 + (point >= 0x800) + (point >= 0x10000);
	for (size_t i = len - 1; i > 0; i--, point >>= 6)
		out[i] = 0x80 | (point & 0x3f);
	out[0] = (uint8_t)(first_byte_marks[len] | point);
	return len;
}

char *python_text_to_utf8(struct script_string string)
{
	struct cursor chars = cursor_over(string.bytes, string.size);
	bool has_width = string.char_bytes == 1 || string.char_bytes == 2 || string.char_bytes == 4;
	uint8_t *text = xmalloc(3 * string.size + 1);
	size_t len = 0;

	while (has_width && chars.left >= string.char_bytes)
		len += encode((uint32_t)cursor_uint(&chars, string.char_bytes), text + len);
	text[len] = '\0';
	return (char *)text;
}

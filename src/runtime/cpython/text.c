#include "runtime/cpython/text.h"

#include "base/alloc.h"
#include "base/cursor.h"
#include "base/utf8.h"

/* PEP 383 */
#define FIRST_ESCAPED_BYTE 0xdc80
#define LAST_ESCAPED_BYTE 0xdcff

static size_t encode(uint32_t point, uint8_t *out)
{
	if (point < FIRST_ESCAPED_BYTE || point > LAST_ESCAPED_BYTE)
		return utf8_put(point, (char *)out);
	out[0] = (uint8_t)point;
	return 1;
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

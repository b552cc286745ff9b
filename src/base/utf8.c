#include "base/utf8.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

size_t utf8_decode(const char *text, size_t len, uint32_t *code)
{
	const uint8_t *bytes = (const uint8_t *)text;
	static const uint32_t smallest[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };

	if (len == 0)
		return 0;
	*code = bytes[0];
	if (bytes[0] < 0x80)
		return 1;
	if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
		return 0;

	size_t need = 2 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
	if (need > len)
		return 0;
	*code &= 0x7fU >> need;
	for (size_t i = 1; i < need; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		*code = *code << 6 | (bytes[i] & 0x3f);
	}

	bool surrogate = *code >= 0xd800 && *code <= 0xdfff;
	return *code < smallest[need] || *code > 0x10ffff || surrogate ? 0 : need;
}

size_t utf8_char_len(const char *text, size_t len)
{
	uint32_t code;

	return utf8_decode(text, len, &code);
}

/* Beside the controls: what some readers take for a line's end, and what XML forbids. */
static bool is_printable(uint32_t code)
{
	return code >= 0x20 && !(code >= 0x7f && code <= 0x9f) && code != 0x2028 &&
	       code != 0x2029 && code != 0xfffe && code != 0xffff;
}

void utf8_make_printable(char *text, size_t len)
{
	for (size_t at = 0; at < len;) {
		uint32_t code;
		size_t step = utf8_decode(text + at, len - at, &code);

		if (step == 0)
			text[at++] = '?';
		else if (!is_printable(code))
			memset(text + at, '?', step);
		at += step;
	}
}

size_t utf8_put(uint32_t code, char *out)
{
	static const uint8_t first_byte_marks[] = { [2] = 0xc0, [3] = 0xe0, [4] = 0xf0 };

	if (!code || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
		code = 0xfffd;

	size_t len = 1 + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
	for (size_t i = len - 1; i > 0; i--, code >>= 6)
		out[i] = (char)(0x80 | (code & 0x3f));
	out[0] = (char)(first_byte_marks[len] | code);
	return len;
}

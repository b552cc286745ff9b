#include "format/input_text.h"

#include <string.h>

#include "base/macros.h"
#include "base/utf8.h"

#define SAMPLE_BYTES 1024
#define SURROGATE_MASK 0xfc00
#define HIGH_SURROGATE 0xd800
#define LOW_SURROGATE 0xdc00

bool input_text_detect(struct input_text *text, const uint8_t *head, size_t len)
{
	size_t sample = MIN(len, SAMPLE_BYTES), controls = 0;
	bool little = len >= 2 && memcmp(head, "\xff\xfe", 2) == 0;
	bool big = len >= 2 && memcmp(head, "\xfe\xff", 2) == 0;

	for (size_t i = 0; i < sample; i++)
		controls += head[i] < '\t' || (head[i] > '\r' && head[i] < ' ');
	*text = (struct input_text){ .is_utf16 = little || big,
				     .is_big_endian = big,
				     .cr_ends_lines = len && memchr(head, '\r', len) &&
						      !memchr(head, '\n', len) &&
						      memchr(head, '\r', len) != head + len - 1 };
	if (text->is_utf16)
		return len < 4 || head[2] || head[3]; /* else it is UTF-32 */
	return controls <= 4 + sample / 16;
}

/* glibc's iconv() loads UTF-16 from a shared object, which a static program cannot count on. */
static size_t decode_utf16(struct input_text *text, const uint8_t *bytes, size_t len, char *out)
{
	char *at = out;

	for (size_t i = 0; i + 1 < len; i += 2) {
		uint32_t unit = (uint32_t)bytes[i + !text->is_big_endian] << 8 |
				bytes[i + text->is_big_endian];
		uint32_t high = text->high_surrogate;
		bool is_low = (unit & SURROGATE_MASK) == LOW_SURROGATE;

		text->high_surrogate = (unit & SURROGATE_MASK) == HIGH_SURROGATE ? unit : 0;
		if (is_low != (high != 0))
			*at++ = '?';
		if (is_low && high)
			at += utf8_put(0x10000 + ((high - HIGH_SURROGATE) << 10) +
					       (unit - LOW_SURROGATE),
				       at);
		else if (!unit)
			*at++ = '\0';
		else if (!is_low && !text->high_surrogate)
			at += utf8_put(unit, at);
	}
	return (size_t)(at - out);
}

size_t input_text_decode(struct input_text *text, const uint8_t *bytes, size_t len, char *out)
{
	if (text->is_utf16)
		len = decode_utf16(text, bytes, len, out);
	else
		memcpy(out, bytes, len);
	for (size_t i = 0; text->cr_ends_lines && i < len; i++) {
		if (out[i] == '\r')
			out[i] = '\n';
	}
	return len;
}

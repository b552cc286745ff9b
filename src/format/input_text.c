#include "format/input_text.h"

#include <string.h>

#include "base/macros.h"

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

static char *put_utf8(char *out, uint32_t code)
{
	static const uint8_t leads[] = { 0x00, 0xc0, 0xe0, 0xf0 };
	unsigned int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

	*out++ = (char)(leads[more] | code >> 6 * more);
	while (more--)
		*out++ = (char)(0x80 | (code >> 6 * more & 0x3f));
	return out;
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
			at = put_utf8(at, 0x10000 + ((high - HIGH_SURROGATE) << 10) +
						  (unit - LOW_SURROGATE));
		else if (!is_low && !text->high_surrogate)
			at = put_utf8(at, unit);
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

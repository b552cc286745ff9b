/* Makes untrusted bytes safe to show as text. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define UTF8_BOM "\xef\xbb\xbf"

/* The length of the well-formed character that starts text, or 0 if there is none. */
size_t utf8_char_len(const char *text, size_t len);
/* The same, with its code point. */
size_t utf8_decode(const char *text, size_t len, uint32_t *code);

/* Writes up to four bytes, and returns their number. NUL and what is no character become U+FFFD. */
size_t utf8_put(uint32_t code, char *out);

/* Replaces each byte of control characters and of ill-formed UTF-8 with '?', in place. */
void utf8_make_printable(char *text, size_t len);

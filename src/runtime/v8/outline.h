/*
 * What V8 does not keep of a script: where its lines start, and which class each method is in. This
 * goes through the source once, and tells only comments, strings, regular expressions and brackets.
 * Where it finds that it has mistaken one of those, it gives no class rather than a wrong one.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vector.h"

#define OUTLINE_WORD_SIZE 64
#define OUTLINE_MAX_LINES (1 << 20)

struct outline_method {
	uint32_t position; /* of the bracket before its parameters, which V8 takes for its start */
	uint32_t class_name; /* in class_names */
};

struct outline_brace {
	uint32_t class_name; /* 0 unless it opens a class with a name */
	uint32_t round_brackets; /* that were open */
	bool is_in_template;
};

/* It starts zeroed. The first three members are the result. */
struct outline {
	VECTOR(uint32_t) line_starts; /* from the second line on */
	VECTOR(struct outline_method) methods;
	VECTOR(char) class_names; /* each after a NUL, and ending in one */

	uint32_t position, round_brackets;
	VECTOR(struct outline_brace) braces;
	uint16_t within; /* the character that opened it; '*' or '\n' in a comment; or 0 */
	uint16_t previous; /* character */
	uint16_t last_mark; /* the last token: its character, or one of a few letters */
	uint64_t conditions; /* a bit for each open round bracket: whether a statement follows it */
	bool is_escaped, has_slash, follows_return, is_unbalanced;
	char word[OUTLINE_WORD_SIZE], last_word[OUTLINE_WORD_SIZE];
	uint32_t word_len;

	/* Between `class` and its brace. */
	uint32_t class_tokens, class_round_brackets;
	char class_name[OUTLINE_WORD_SIZE];
};

/* Takes the next piece of the source. context is a struct outline. */
void outline_add(void *context, const uint16_t *units, size_t count);
void outline_end(struct outline *outline); /* after the last piece */
void outline_done(struct outline *outline);

#include "runtime/v8/outline.h"

#include <string.h>

#include "base/utf8.h"

#define MAX_BRACES 4096
#define MAX_METHODS (1 << 17)
#define MAX_CLASS_NAME_BYTES MIB
#define WORD 'w'
#define VALUE 'v'
#define SPREAD 's' /* two of its three dots */
#define LINE_COMMENT '\n'
#define BLOCK_COMMENT '*'

void outline_done(struct outline *outline)
{
	vector_done(&outline->line_starts);
	vector_done(&outline->methods);
	vector_done(&outline->class_names);
	vector_done(&outline->braces);
}

static bool ends_line(uint16_t unit)
{
	return unit == '\n' || unit == '\r' || unit == 0x2028 || unit == 0x2029;
}

static bool is_in_word(uint16_t unit)
{
	return (unsigned int)(unit | 32) - 'a' < 26 || (unsigned int)unit - '0' < 10 ||
	       unit == '_' || unit == '$' || (unit > 0xa0 && !ends_line(unit) && unit != 0xfeff);
}

/* A class has the name that follows the keyword, or else the one that it is assigned to. */
static void end_word(struct outline *outline)
{
	char *word = outline->word;

	word[outline->word_len] = '\0';
	if (outline->word_len == strlen("class") && strcmp(word, "class") == 0 &&
	    outline->last_mark != '.' && outline->last_mark != '#') {
		memcpy(outline->class_name, outline->last_word, OUTLINE_WORD_SIZE);
		if (outline->last_mark != '=')
			outline->class_name[0] = '\0';
		outline->class_tokens = 1;
		outline->class_round_brackets = outline->round_brackets;
	} else if (outline->class_tokens && outline->class_tokens++ == 1 &&
		   strcmp(word, "extends") != 0) {
		memcpy(outline->class_name, word, OUTLINE_WORD_SIZE);
	}
	memcpy(outline->last_word, word, OUTLINE_WORD_SIZE);
	outline->word_len = 0;
	/* After these it is no keyword. */
	outline->last_mark = outline->last_mark == '.' || outline->last_mark == '#' ? VALUE : WORD;
}

static uint32_t keep_class_name(struct outline *outline)
{
	if (!outline->class_name[0] || outline->class_names.count > MAX_CLASS_NAME_BYTES)
		return 0;
	if (!outline->class_names.count)
		vector_push(&outline->class_names, '\0');

	uint32_t start = (uint32_t)outline->class_names.count;
	for (size_t i = 0; i <= strlen(outline->class_name); i++)
		vector_push(&outline->class_names, outline->class_name[i]);
	return start;
}

static void open_brace(struct outline *outline, bool is_in_template)
{
	struct outline_brace brace = { 0, outline->round_brackets, is_in_template };

	if (outline->class_tokens && outline->class_round_brackets == outline->round_brackets) {
		brace.class_name = keep_class_name(outline);
		outline->class_tokens = 0;
	}
	if (outline->braces.count < MAX_BRACES)
		vector_push(&outline->braces, brace);
}

static void close_brace(struct outline *outline)
{
	outline->is_unbalanced |= !outline->braces.count;
	if (!outline->braces.count)
		return;

	struct outline_brace brace = outline->braces.items[--outline->braces.count];
	outline->round_brackets = brace.round_brackets;
	if (brace.is_in_template)
		outline->within = '`';
}

static bool follows_keyword(const struct outline *outline, const char *const *keywords)
{
	while (*keywords && strcmp(outline->last_word, *keywords) != 0)
		keywords++;
	return outline->last_mark == WORD && *keywords;
}

static void open_round_bracket(struct outline *outline)
{
	static const char *const statements[] = { "if", "while", "for", "with", NULL };
	const struct outline_brace *brace =
		outline->braces.count ? &outline->braces.items[outline->braces.count - 1] : NULL;

	if (brace && brace->class_name && brace->round_brackets == outline->round_brackets &&
	    outline->methods.count < MAX_METHODS)
		vector_push(&outline->methods,
			    (struct outline_method){ outline->position, brace->class_name });
	outline->round_brackets++;
	outline->conditions = outline->conditions << 1 | follows_keyword(outline, statements);
}

/* Returns what it counts as. */
static uint16_t close_round_bracket(struct outline *outline)
{
	bool is_condition = outline->conditions & 1;

	outline->round_brackets--;
	outline->conditions >>= 1;
	return is_condition ? ';' : VALUE;
}

static bool may_start_expression(const struct outline *outline)
{
	static const char *const keywords[] = { "return", "typeof",	"case",	   "in",
						"of",	  "else",	"void",	   "yield",
						"await",  "do",		"delete",  "throw",
						"new",	  "instanceof", "default", NULL };

	if (outline->last_mark == WORD)
		return follows_keyword(outline, keywords);
	return outline->last_mark != VALUE && outline->last_mark != ']';
}

static void take_mark(struct outline *outline, uint16_t unit)
{
	/* Only a property can be called `class`. */
	if (outline->class_tokens == 1 && unit != '{')
		outline->class_tokens = 0;
	if (unit == '{')
		open_brace(outline, false);
	else if (unit == '}')
		close_brace(outline);
	else if (unit == '(')
		open_round_bracket(outline);
	else if (unit == ')')
		unit = close_round_bracket(outline);
	else if (unit == '"' || unit == '\'' || unit == '`')
		outline->within = unit;
	else if (unit == '!' && outline->last_mark == '#')
		outline->within = LINE_COMMENT;
	else if ((unit == '+' || unit == '-') && unit == outline->last_mark)
		unit = VALUE;
	else if (unit == '.' && outline->last_mark == '.')
		unit = SPREAD;
	else if (unit == '.' && outline->last_mark == SPREAD)
		unit = ',';
	outline->last_mark = unit;
}

/* A string or a regular expression has run into the end of its line, so it was none. */
static void doubt_open_classes(struct outline *outline)
{
	vector_for_each(brace, &outline->braces)
		brace->class_name = 0;
}

static void take_within(struct outline *outline, uint16_t unit)
{
	uint16_t within = outline->within;

	if (within == BLOCK_COMMENT) {
		outline->within = unit == '/' && outline->previous == '*' ? 0 : within;
	} else if (outline->is_escaped || (unit == '\\' && within != LINE_COMMENT)) {
		/* A line that is continued may end in two characters. */
		outline->is_escaped = !outline->is_escaped || unit == '\r';
		return;
	} else if (within == '`' && unit == '{' && outline->previous == '$') {
		open_brace(outline, true);
		outline->within = 0;
		outline->last_mark = '{';
	} else if (unit == '\n' && within != '`') {
		if (within != LINE_COMMENT)
			doubt_open_classes(outline);
		outline->within = 0;
	} else if (within == '[') {
		outline->within = unit == ']' ? '/' : within;
	} else if (within == '/' && unit == '[') {
		outline->within = unit;
	} else if (unit == within) {
		outline->within = 0;
		outline->last_mark = VALUE;
	}
	outline->previous = unit;
}

/* What a slash begins shows only at the next character. Returns whether that is used up. */
static bool settle_slash(struct outline *outline, uint16_t unit)
{
	outline->has_slash = false;
	outline->previous = 0;
	if (unit == '/' || unit == '*') {
		outline->within = unit == '/' ? LINE_COMMENT : BLOCK_COMMENT;
		return true;
	}
	if (may_start_expression(outline))
		outline->within = '/';
	outline->last_mark = '/';
	return false;
}

static void take(struct outline *outline, uint16_t unit)
{
	if (outline->has_slash && settle_slash(outline, unit))
		return;
	if (outline->within) {
		take_within(outline, unit);
		return;
	}
	if (is_in_word(unit)) {
		if (unit < 0x80 && outline->word_len < OUTLINE_WORD_SIZE - 1)
			outline->word[outline->word_len++] = (char)unit;
		else if (outline->word_len < OUTLINE_WORD_SIZE - 4)
			outline->word_len += utf8_put(unit, outline->word + outline->word_len);
		return;
	}
	if (outline->word_len)
		end_word(outline);
	outline->previous = 0;
	if (unit == '/')
		outline->has_slash = true;
	else if (unit > ' ' && unit < 0x80)
		take_mark(outline, unit);
}

void outline_add(void *context, const uint16_t *units, size_t count)
{
	struct outline *outline = context;

	for (size_t i = 0; i < count; i++, outline->position++) {
		bool ends_pair = units[i] == '\n' && outline->follows_return;

		if (ends_pair && outline->line_starts.count < OUTLINE_MAX_LINES)
			outline->line_starts.items[outline->line_starts.count - 1]++;
		else if (ends_line(units[i]) && outline->line_starts.count < OUTLINE_MAX_LINES)
			vector_push(&outline->line_starts, outline->position + 1);
		outline->follows_return = units[i] == '\r';
		take(outline, units[i]);
	}
}

void outline_end(struct outline *outline)
{
	if (outline->is_unbalanced || outline->braces.count)
		outline->methods.count = 0;
}

#include "runtime/luajit/outline.h"

#include "base/alloc.h"
#include "base/hash.h"
#include "base/vector.h"

#define MAX_NAME_BYTES 128
#define MAX_HEAD_BYTES 1024 /* of a definition, up to the end of its parameters */

struct definition {
	uint32_t line, parameters, name_offset;
};

struct lua_outline {
	VECTOR(struct definition) definitions; /* by line */
	VECTOR(uint32_t) end_lines; /* those with the word "end" */
	VECTOR(char) names;
};

uint32_t lua_hash_parameter(uint32_t hash, const void *name, size_t length)
{
	return (uint32_t)(31ULL * hash + hash_bytes(name, length)) %
	       (1U << LUA_PARAMETER_HASH_BITS);
}

static bool is_letter(uint8_t byte)
{
	return (uint8_t)((byte | 32) - 'a') < 26 || (uint8_t)(byte - '0') < 10 || byte == '_' ||
	       byte >= 0x80;
}

static bool is_among(struct cursor text, const char *bytes)
{
	return text.left && *text.pos && strchr(bytes, *text.pos);
}

static void skip_all(struct cursor *text, const char *bytes)
{
	while (is_among(*text, bytes))
		cursor_skip(text, 1);
}

static bool skip_one(struct cursor *text, const char *bytes)
{
	skip_all(text, " \t");
	if (!is_among(*text, bytes))
		return false;
	cursor_skip(text, 1);
	return true;
}

/* Letters, and those bytes among them. It may be empty. */
static struct cursor take_word(struct cursor *text, const char *joints)
{
	size_t length = 0;

	skip_all(text, " \t");
	while (length < text->left &&
	       (is_letter(text->pos[length]) || is_among(cursor_from(*text, length), joints)))
		length++;
	return cursor_take(text, length);
}

static bool is_word(struct cursor word, const char *wanted)
{
	return word.left == strlen(wanted) && memcmp(word.pos, wanted, word.left) == 0;
}

/* The list may go on over several lines. False if it holds anything else, such as a comment. */
static bool read_parameters(struct cursor text, uint32_t *hash)
{
	if (!skip_one(&text, "("))
		return false;
	for (;;) {
		skip_all(&text, " \t\r\n,.");

		struct cursor name = take_word(&text, "");
		if (!name.left)
			return skip_one(&text, ")");
		*hash = lua_hash_parameter(*hash, name.pos, name.left);
	}
}

/* The line starts with "function NAME(" or "NAME = function(", perhaps after "local". */
static void add_definition(struct lua_outline *outline, struct cursor text, uint32_t line)
{
	struct cursor name = take_word(&text, ".");
	struct definition definition = { line, .name_offset = (uint32_t)outline->names.count };

	if (is_word(name, "local"))
		name = take_word(&text, ".");
	if (is_word(name, "function"))
		name = take_word(&text, ".:");
	else if (!skip_one(&text, "=") || !is_word(take_word(&text, ""), "function"))
		return;
	if (!name.left || name.left > MAX_NAME_BYTES || *name.pos == '.')
		return;
	if (memchr(name.pos, ':', name.left))
		definition.parameters = lua_hash_parameter(0, "self", strlen("self"));
	if (!read_parameters(text, &definition.parameters))
		return;

	vector_push(&outline->definitions, definition);
	while (name.left)
		vector_push(&outline->names, (char)cursor_u8(&name));
	vector_push(&outline->names, 0);
}

/* In doubt there is code after it, which can only cost a name. */
static bool starts_comment(struct cursor line, bool may_be_in_string)
{
	return !may_be_in_string && line.left > 2 && memcmp(line.pos, "--", 2) == 0 &&
	       line.pos[2] != '[';
}

/* rest starts with the line. */
static void add_line(struct lua_outline *outline, struct cursor line, struct cursor rest,
		     uint32_t number)
{
	size_t functions = 0;
	bool has_end = false, may_be_in_string = false;

	while (line.left && !starts_comment(line, may_be_in_string)) {
		if (!is_letter(*line.pos)) {
			may_be_in_string |= is_among(line, "\"'[");
			cursor_skip(&line, 1);
			continue;
		}

		struct cursor word = take_word(&line, "");
		functions += is_word(word, "function");
		has_end |= is_word(word, "end");
	}
	if (has_end)
		vector_push(&outline->end_lines, number);
	/* Two functions of one line could not be told apart. */
	if (functions == 1)
		add_definition(outline, cursor_take(&rest, MIN(rest.left, MAX_HEAD_BYTES)), number);
}

struct lua_outline *lua_outline_new(struct cursor text)
{
	struct lua_outline *outline = xzalloc(sizeof(*outline));

	for (uint32_t number = 1; text.left; number++) {
		struct cursor rest = text;
		size_t length = 0;

		while (length < text.left && text.pos[length] != '\n' && text.pos[length] != '\r')
			length++;
		add_line(outline, cursor_take(&text, length), rest, number);
		/* Either of the two ends a line, and takes the other along. */
		const char *other = cursor_u8(&text) == '\n' ? "\r" : "\n";
		if (is_among(text, other))
			cursor_skip(&text, 1);
	}
	return outline;
}

void lua_outline_free(struct lua_outline *outline)
{
	if (!outline)
		return;
	vector_done(&outline->definitions);
	vector_done(&outline->end_lines);
	vector_done(&outline->names);
	free(outline);
}

size_t lua_outline_bytes(const struct lua_outline *outline)
{
	return sizeof(*outline) + outline->definitions.capacity * sizeof(struct definition) +
	       outline->end_lines.capacity * sizeof(uint32_t) + outline->names.capacity;
}

/* A definition starts with its line. */
static int compare_lines(const void *left, const void *right)
{
	const uint32_t *a = left, *b = right;

	return (*a > *b) - (*a < *b);
}

const char *lua_outline_find(const struct lua_outline *outline, struct lua_signature signature)
{
	if (!outline->definitions.count || !outline->end_lines.count)
		return NULL;

	const struct definition *found =
		bsearch(&signature.first_line, outline->definitions.items,
			outline->definitions.count, sizeof(*found), compare_lines);

	if (!found || found->parameters != signature.parameters ||
	    !bsearch(&signature.last_line, outline->end_lines.items, outline->end_lines.count,
		     sizeof(uint32_t), compare_lines))
		return NULL;
	return outline->names.items + found->name_offset;
}

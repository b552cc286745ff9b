#include "symbol/demangle_d.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "symbol/demangle.h"

#define MAX_DEPTH 200
#define MAX_STEPS 10000 /* some of the grammar is told apart only by trying */

#define DIGITS "0123456789"
#define CALLING_CONVENTIONS "FUWRY"
#define BASIC_TYPES "vghstiklmfdeopjqrcbauwn"
#define FUNCTION_ATTRIBUTES "abcdefijlm"

struct reader {
	const char *symbol, *at, *end;
	unsigned int depth, steps;
	size_t len;
	char name[DEMANGLE_MAX_NAME_BYTES + 1];
};

/* Each of these passes over what it names, and returns false if that is malformed. */
static bool type(struct reader *reader);
static bool qualified_name(struct reader *reader, bool prints);
static bool mangled_name(struct reader *reader, bool prints);

static bool is_one_of(char letter, const char *letters)
{
	return letter && strchr(letters, letter);
}

static bool take(struct reader *reader, const char *text)
{
	if (strncmp(reader->at, text, strlen(text)) != 0)
		return false;
	reader->at += strlen(text);
	return true;
}

static bool take_one_of(struct reader *reader, const char *letters)
{
	return is_one_of(*reader->at, letters) && reader->at++;
}

static bool take_run_of(struct reader *reader, const char *letters)
{
	size_t len = strspn(reader->at, letters);

	reader->at += len;
	return len;
}

/* A length or a count, which cannot be more than what is left. */
static bool take_count(struct reader *reader, size_t *count)
{
	*count = strtoul(reader->at, NULL, 10);
	return take_run_of(reader, DIGITS) && *count <= (size_t)(reader->end - reader->at);
}

/* "Q" and a distance in base 26, whose last digit is a small letter. NULL if there is none. */
static const char *take_reference(struct reader *reader)
{
	const char *start = reader->at;
	size_t distance = 0, limit = (size_t)(start - reader->symbol);

	if (!take(reader, "Q"))
		return NULL;
	while (isupper((unsigned char)*reader->at) && distance <= limit)
		distance = 26 * distance + (size_t)(*reader->at++ - 'A');
	if (!islower((unsigned char)*reader->at))
		return NULL;
	distance = 26 * distance + (size_t)(*reader->at++ - 'a');
	return distance && distance <= limit ? start - distance : NULL;
}

static char referred_letter(struct reader *reader)
{
	const char *start = reader->at, *target = take_reference(reader);

	reader->at = start;
	return *(target ?: reader->end);
}

static bool put(struct reader *reader, const char *text, size_t len)
{
	if (len > DEMANGLE_MAX_NAME_BYTES - reader->len)
		return false;
	memcpy(reader->name + reader->len, text, len);
	reader->len += len;
	return true;
}

static bool starts_template(const char *text)
{
	return strncmp(text, "__T", 3) == 0 || strncmp(text, "__U", 3) == 0;
}

static bool starts_name(struct reader *reader)
{
	return is_one_of(*reader->at, DIGITS) || starts_template(reader->at) ||
	       is_one_of(referred_letter(reader), DIGITS);
}

static bool identifier(struct reader *reader, bool prints)
{
	const char *resume = NULL;
	size_t len;

	if (*reader->at == 'Q') {
		const char *target = take_reference(reader);

		if (!target)
			return false;
		resume = reader->at;
		reader->at = target;
	}
	if (!take_count(reader, &len) || !len || (prints && !put(reader, reader->at, len)))
		return false;
	reader->at = resume ?: reader->at + len;
	return true;
}

static void take_modifiers(struct reader *reader)
{
	while (take_one_of(reader, "xyO") || take(reader, "Ng"))
		;
}

static bool take_float(struct reader *reader)
{
	if (take(reader, "NAN") || take(reader, "INF") || take(reader, "NINF"))
		return true;
	take(reader, "N");
	if (!take_run_of(reader, DIGITS "ABCDEF") || !take(reader, "P"))
		return false;
	take(reader, "N");
	return take_run_of(reader, DIGITS);
}

static bool enter(struct reader *reader)
{
	return ++reader->depth <= MAX_DEPTH && ++reader->steps <= MAX_STEPS;
}

static bool leave(struct reader *reader, bool is_well_formed)
{
	reader->depth--;
	return is_well_formed;
}

/* The grammar nests, and enter() bounds that. NOLINTBEGIN(misc-no-recursion) */

static bool value(struct reader *reader, bool is_map)
{
	size_t count;

	if (++reader->steps > MAX_STEPS)
		return false;
	if (take(reader, "n"))
		return true;
	if (take_one_of(reader, "iN") || is_one_of(*reader->at, DIGITS))
		return take_run_of(reader, DIGITS);
	if (take(reader, "e"))
		return take_float(reader);
	if (take(reader, "c"))
		return take_float(reader) && take(reader, "c") && take_float(reader);
	if (take(reader, "f"))
		return mangled_name(reader, false);
	if (take_one_of(reader, "awd")) {
		if (!take_count(reader, &count) || !take(reader, "_") ||
		    strspn(reader->at, DIGITS "abcdefABCDEF") < 2 * count)
			return false;
		reader->at += 2 * count;
		return true;
	}
	if (!take_one_of(reader, "AS") || !take_count(reader, &count))
		return false;

	bool is_well_formed = enter(reader);
	for (count *= is_map ? 2 : 1; count && is_well_formed; count--)
		is_well_formed = value(reader, false);
	return leave(reader, is_well_formed);
}

static bool template_argument(struct reader *reader)
{
	size_t len;

	take(reader, "H");
	if (take(reader, "T"))
		return type(reader);
	if (take(reader, "S"))
		return mangled_name(reader, false) || qualified_name(reader, false);
	if (take(reader, "V")) {
		bool is_map = *reader->at == 'H' || referred_letter(reader) == 'H';

		return type(reader) && value(reader, is_map);
	}
	if (!take(reader, "X") || !take_count(reader, &len))
		return false;
	reader->at += len;
	return true;
}

static bool symbol_name(struct reader *reader, bool prints)
{
	const char *start = reader->at, *end = NULL;
	size_t len;

	/* Before D 2.077, an instance of a template had its length in front. */
	if (take_count(reader, &len) && starts_template(reader->at))
		end = reader->at + len;
	else
		reader->at = start;
	if (!starts_template(reader->at))
		return identifier(reader, prints);

	reader->at += strlen("__T");
	if (!identifier(reader, prints) || (prints && !put(reader, "!(...)", strlen("!(...)"))))
		return false;
	if (end) {
		reader->at = end;
		return end[-1] == 'Z';
	}
	while (!take(reader, "Z")) {
		if (!template_argument(reader))
			return false;
	}
	return true;
}

/* A function's type, without that of its result. */
static bool signature(struct reader *reader)
{
	if (!take_one_of(reader, CALLING_CONVENTIONS))
		return false;
	while (reader->at[0] == 'N' && is_one_of(reader->at[1], FUNCTION_ATTRIBUTES))
		reader->at += 2;
	while (!take_one_of(reader, "XYZ")) {
		while (take_one_of(reader, "MIJKL") || take(reader, "Nk"))
			;
		if (!type(reader))
			return false;
	}
	return true;
}

/* A function that holds the next name has its signature in between. */
static bool leads_to_name(struct reader *reader)
{
	const char *start = reader->at;

	if (take(reader, "M"))
		take_modifiers(reader);
	if (signature(reader) && starts_name(reader))
		return true;
	reader->at = start;
	return starts_name(reader);
}

static bool qualified_name(struct reader *reader, bool prints)
{
	bool is_well_formed = enter(reader);

	while (is_well_formed) {
		take_run_of(reader, "0"); /* scopes without a name */
		is_well_formed = symbol_name(reader, prints);
		if (!is_well_formed || !leads_to_name(reader))
			break;
		is_well_formed = !prints || put(reader, ".", 1);
	}
	return leave(reader, is_well_formed);
}

static bool type_within_limits(struct reader *reader)
{
	size_t count;

	take_modifiers(reader);
	if (take_one_of(reader, BASIC_TYPES) || take(reader, "zi") || take(reader, "zk") ||
	    take(reader, "Nn"))
		return true;
	if (take_one_of(reader, "APD") || take(reader, "Nh"))
		return type(reader);
	if (take(reader, "G"))
		return take_run_of(reader, DIGITS) && type(reader);
	if (take_one_of(reader, "CSET"))
		return qualified_name(reader, false);
	if (*reader->at == 'Q')
		return take_reference(reader);
	if (take(reader, "H"))
		count = 2;
	else if (!take(reader, "B"))
		return signature(reader) && type(reader);
	else if (!take_count(reader, &count))
		return false;
	while (count && type(reader))
		count--;
	return !count;
}

static bool type(struct reader *reader)
{
	return leave(reader, enter(reader) && type_within_limits(reader));
}

static bool mangled_name(struct reader *reader, bool prints)
{
	if (!take(reader, "_D") || !qualified_name(reader, prints))
		return false;
	take(reader, "M");
	return take(reader, "Z") || type(reader);
}

/* NOLINTEND(misc-no-recursion) */

char *demangle_d(const char *symbol)
{
	if (strcmp(symbol, "_Dmain") == 0)
		return xstrdup("D main");

	struct reader reader = { .symbol = symbol, .at = symbol, .end = symbol + strlen(symbol) };

	/* Every function is in a module. */
	if (!mangled_name(&reader, true) || reader.at != reader.end ||
	    !memchr(reader.name, '.', reader.len))
		return NULL;
	return xstrndup(reader.name, reader.len);
}

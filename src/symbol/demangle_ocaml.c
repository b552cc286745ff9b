#include "symbol/demangle_ocaml.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

#include "base/alloc.h"
#include "base/cleanup.h"

#define PREFIX "caml"
#define OLD_SEPARATOR "__"
#define OLD_STDLIB "Stdlib" OLD_SEPARATOR
#define INITIALIZER "entry"
#define ANONYMOUS "fun"
#define FLAMBDA2_SUFFIX "_code"

struct parts {
	const char *modules_end, *function;
	const char *escape; /* before the two digits of a character that assemblers refuse */
};

/* A module's name starts with a capital, and a function's never does. */
static const char *end_of_last_module(const char *name, const char *end)
{
	const char *last = name;

	for (const char *at = name; at + 2 < end; at++) {
		if (at[0] == '_' && at[1] == '_' && isupper((unsigned char)at[2]))
			last = at + 2;
	}

	const char *separator = memmem(last, (size_t)(end - last), OLD_SEPARATOR, 2);
	return separator ?: end;
}

static struct parts split(const char *name)
{
	const char *mark = name + strcspn(name, ".$");
	const char *end = end_of_last_module(name, mark);

	if (*mark == '.' || (*mark && end == mark)) {
		const char separator[] = { *mark, '\0' };

		/* A module that is packed into another follows the same mark. */
		while (isupper((unsigned char)mark[1]) && strstr(mark + 1, separator))
			mark = strstr(mark + 1, separator);
		return (struct parts){ mark, mark + 1, *mark == '$' ? "$$" : "$" };
	}
	if (!*end)
		return (struct parts){ 0 };

	/* Up to 4.12, the standard library's modules had no capital here. */
	if (end + 2 == name + strlen(OLD_STDLIB) &&
	    strncmp(name, OLD_STDLIB, strlen(OLD_STDLIB)) == 0 && islower((unsigned char)end[2]))
		end = strstr(end + 2, OLD_SEPARATOR) ?: end;
	return (struct parts){ end, end + 2, "$" };
}

static size_t without_number(const char *function, size_t len)
{
	size_t start = len;

	while (start && isdigit((unsigned char)function[start - 1]))
		start--;
	return start > 1 && start < len && function[start - 1] == '_' ? start - 1 : len;
}

/* Without the number that each build gives it anew. 0 if it has none, as C's functions do not. */
static size_t function_len(const char *function)
{
	size_t len = strlen(function), suffix_len = strlen(FLAMBDA2_SUFFIX);
	bool is_flambda2 =
		len > suffix_len && strcmp(function + len - suffix_len, FLAMBDA2_SUFFIX) == 0;

	if (strcmp(function, INITIALIZER) == 0)
		return len;
	if (is_flambda2)
		len -= suffix_len;

	size_t bare_len = without_number(function, len);
	if (bare_len == len || isupper((unsigned char)*function) ||
	    isdigit((unsigned char)*function))
		return 0;
	if (is_flambda2)
		bare_len = without_number(function, bare_len);
	/* Only the number tells a module's anonymous functions apart. */
	return bare_len == strlen(ANONYMOUS) && strncmp(function, ANONYMOUS, bare_len) == 0
		       ? len
		       : bare_len;
}

static char *put_modules(char *out, const char *name, const char *end)
{
	for (const char *at = name; at < end; at++) {
		bool is_old = at + 2 < end && at[0] == '_' && at[1] == '_' && at[2] != '_';

		*out++ = is_old || *at == '$' ? '.' : *at;
		at += is_old;
	}
	return out;
}

/* False if it has a character that the compiler would not have written. */
static bool put_function(char *out, struct parts parts, size_t len)
{
	size_t escape_len = strlen(parts.escape);

	for (const char *at = parts.function, *end = at + len; at < end; at++) {
		if (strncmp(at, parts.escape, escape_len) != 0) {
			if (!isalnum((unsigned char)*at) && *at != '_' && *at != *parts.modules_end)
				return false;
			*out++ = *at;
			continue;
		}
		if ((size_t)(end - at) < escape_len + 2)
			return false;
		at += escape_len + 1;

		const char digits[] = { at[-1], at[0], '\0' };
		if (strspn(digits, "0123456789abcdef") != 2 || digits[0] < '2')
			return false;
		*out++ = (char)strtoul(digits, NULL, 16);
	}
	*out = '\0';
	return true;
}

char *demangle_ocaml(const char *symbol)
{
	if (strncmp(symbol, PREFIX, strlen(PREFIX)) != 0 ||
	    !isupper((unsigned char)symbol[strlen(PREFIX)]))
		return NULL;

	const char *name = symbol + strlen(PREFIX);
	struct parts parts = split(name);
	size_t len = parts.function ? function_len(parts.function) : 0;
	if (!len)
		return NULL;

	AUTO(free) char *readable = xmalloc(strlen(name) + 1);
	char *out = put_modules(readable, name, parts.modules_end);

	*out++ = '.';
	return put_function(out, parts, len) ? TAKE(readable) : NULL;
}

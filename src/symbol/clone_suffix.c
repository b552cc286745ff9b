#include "symbol/clone_suffix.h"

#include <stdbool.h>
#include <string.h>

#include "base/macros.h"

#define DIGITS "0123456789"
#define OPENMP_LABEL "_omp_fn"

/* One without a number is a common word, so it counts only where nothing else explains the dot. */
static const struct label {
	const char *word;
	size_t least_digits; /* of the number after it */
} labels[] = {
	/* gcc */
	{ "cold", 0 },
	{ "constprop", 1 },
	{ "isra", 1 },
	{ "part", 1 },
	{ "lto_priv", 1 },
	{ "localalias", 0 },
	{ "clone", 1 },
	/* LLVM */
	{ "llvm", 5 },
	{ "__uniq", 5 },
	{ "__part", 1 },
	{ "specialized", 1 },
	{ "argprom", 0 },
	{ "argelim", 0 },
	{ "retelim", 0 },
	/* BOLT */
	{ "org", 1 },
};

/* A word is what follows a dot, up to the next. */
static const struct label *label_at(const char *dot)
{
	for (size_t i = 0; *dot && i < ARRAY_SIZE(labels); i++) {
		size_t len = strlen(labels[i].word);

		if (strcspn(dot + 1, ".") == len && memcmp(dot + 1, labels[i].word, len) == 0)
			return &labels[i];
	}
	return NULL;
}

/* 0 unless the word is a number. */
static size_t digits_at(const char *dot)
{
	size_t len = *dot ? strspn(dot + 1, DIGITS) : 0;

	return len && len == strcspn(dot + 1, ".") ? len : 0;
}

static const char *next_dot(const char *dot)
{
	return strchrnul(dot + 1, '.');
}

size_t clone_suffix_stem_len(const char *symbol)
{
	size_t len = strlen(symbol);

	for (const char *dot; (dot = memrchr(symbol, '.', len)); len = (size_t)(dot - symbol)) {
		const char *word = dot + 1;

		/* gcc calls a type that has no name "._anon_0". */
		if (word == symbol + len ||
		    word + strspn(word, "abcdefghijklmnopqrstuvwxyz_" DIGITS) != symbol + len ||
		    (*word == '_' && !label_at(dot) &&
		     strncmp(word, OPENMP_LABEL, strlen(OPENMP_LABEL)) != 0))
			break;
	}
	return len;
}

/* The end of what is to be dropped from dot on, which is dot itself if nothing is. */
static const char *droppable_end(const char *dot, bool is_first, bool follows_number)
{
	const struct label *label = label_at(dot);
	const char *next = next_dot(dot);
	size_t digits = digits_at(next);

	/* A nested function's number, or what tells two static functions apart under LTO. */
	if (!label)
		return is_first && digits_at(dot) ? next : dot;
	if (digits && digits >= label->least_digits)
		return next_dot(next);
	return !label->least_digits && (is_first || follows_number) && (!*next || label_at(next))
		       ? next
		       : dot;
}

void clone_suffix_drop(char *suffixes)
{
	char *out = suffixes;
	bool follows_number = false;

	for (const char *dot = suffixes, *end; *dot; dot = end) {
		end = droppable_end(dot, out == suffixes, follows_number);
		if (end != dot)
			continue;
		end = next_dot(dot);
		follows_number = digits_at(dot);
		memmove(out, dot, (size_t)(end - dot));
		out += end - dot;
	}
	*out = '\0';
}

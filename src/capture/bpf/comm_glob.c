#include "capture/bpf/comm_glob.h"

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define PLACES 64

/* Reads what follows a '['. Returns the text after the class, or NULL if it never ends. */
static const uint8_t *read_class(const uint8_t *text, bool accepts[256])
{
	bool negated = *text == '!' || *text == '^';
	const uint8_t *first = text + negated;
	const uint8_t *end = *first ? (const uint8_t *)strchr((const char *)first + 1, ']') : NULL;

	if (!end)
		return NULL;
	memset(accepts, negated, 256);
	for (text = first; text < end; text++) {
		int low = *text;

		if (text + 2 < end && text[1] == '-')
			text += 2;
		for (int byte = low; byte <= *text; byte++)
			accepts[byte] = !negated;
	}
	return end + 1;
}

static const uint8_t *read_token(const uint8_t *text, bool accepts[256])
{
	memset(accepts, *text == '?', 256);

	const uint8_t *after_class = *text == '[' ? read_class(text + 1, accepts) : NULL;
	if (after_class)
		return after_class;
	if (text[0] == '\\' && text[1])
		text++;
	accepts[*text] = true;
	return text + 1;
}

/* Returns the first place that is still free, or more than PLACES if it does not fit. */
static int add_glob(struct glob_set *set, const uint8_t *text, int place)
{
	if (place >= PLACES)
		return PLACES + 1;

	set->starts |= UINT64_C(1) << place;
	for (int bytes = 0; *text && bytes < RECORD_COMM_SIZE - 1;) {
		bool accepts[256];

		if (*text == '*') {
			set->stars |= UINT64_C(1) << place;
			text++;
			continue;
		}
		if (++place == PLACES)
			return PLACES + 1;
		text = read_token(text, accepts);
		for (int byte = 0; byte < 256; byte++)
			set->advance[byte] |= (uint64_t)accepts[byte] << place;
		bytes++;
	}
	set->ends |= UINT64_C(1) << place;
	return place + 1;
}

int comm_glob_compile(const char *const *globs, size_t count, struct glob_set *out,
		      struct error *err)
{
	int place = 0;

	memset(out, 0, sizeof(*out));
	for (size_t i = 0; i < count; i++) {
		place = add_glob(out, (const uint8_t *)globs[i], place);
		if (place > PLACES)
			return error_usage(
				err, -E2BIG,
				"--comm %s: the patterns have more than about %d characters in all; use fewer, or shorten them with *",
				globs[i], PLACES - 4);
	}
	return 0;
}

bool comm_glob_matches(const struct glob_set *set, const char *comm)
{
	return glob_set_matches(set, comm);
}

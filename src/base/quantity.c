#include "base/quantity.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdbool.h>
#include <strings.h>

#include "base/clock.h"

/* Leaves room to add a time to the clock. */
#define MAX_SCALED (UINT64_C(1) << 62)

struct unit {
	const char *suffix; /* NULL ends a list */
	uint64_t factor;
};

/* What follows the digits, or NULL if there are none or they overflow. */
static const char *read_digits(const char *text, uint64_t *out)
{
	const char *at = text;

	for (*out = 0; isdigit((unsigned char)*at); at++) {
		if (__builtin_mul_overflow(*out, 10, out) ||
		    __builtin_add_overflow(*out, *at - '0', out))
			return NULL;
	}
	return at == text ? NULL : at;
}

static bool read_scaled(const char *text, const struct unit *unit, uint64_t *out)
{
	uint64_t whole = 0, fraction = 0;
	const char *point = *text == '.' ? text : read_digits(text, &whole);
	const char *suffix = point && *point == '.' ? read_digits(point + 1, &fraction) : point;

	if (!suffix)
		return false;
	while (unit->suffix && strcasecmp(suffix, unit->suffix) != 0)
		unit++;
	if (!unit->suffix || whole >= MAX_SCALED / unit->factor)
		return false;

	unsigned __int128 part = (unsigned __int128)fraction * unit->factor;
	for (const char *digit = point + 1; digit < suffix; digit++)
		part /= 10;
	*out = whole * unit->factor + (uint64_t)part;
	return true;
}

int quantity_parse_number(const char *text, uint64_t min, uint64_t max, uint64_t *out,
			  struct error *err)
{
	uint64_t number;
	const char *rest = read_digits(text, &number);

	if (!rest || *rest || number < min || number > max)
		return error_usage(err, -EINVAL,
				   "'%s' is not a whole number from %" PRIu64 " to %" PRIu64, text,
				   min, max);
	*out = number;
	return 0;
}

int quantity_parse_time_or_zero(const char *text, uint64_t *out_ns, struct error *err)
{
	static const struct unit units[] = {
		{ "", NS_PER_S },	   { "us", NS_PER_US },
		{ "ms", NS_PER_MS },	   { "s", NS_PER_S },
		{ "m", 60 * NS_PER_S },	   { "h", 3600 * NS_PER_S },
		{ "d", 86400 * NS_PER_S }, { 0 },
	};

	if (!read_scaled(text, units, out_ns))
		return error_usage(err, -EINVAL,
				   "'%s' is not a time; write 10 (seconds), 500ms, 1.5s, 2m or 1h",
				   text);
	return 0;
}

int quantity_parse_time(const char *text, uint64_t *out_ns, struct error *err)
{
	int rc = quantity_parse_time_or_zero(text, out_ns, err);

	if (rc == 0 && *out_ns == 0)
		return error_usage(err, -EINVAL, "'%s' is too short; give more than 0", text);
	return rc;
}

int quantity_parse_size(const char *text, uint64_t *out_bytes, struct error *err)
{
	static const struct unit units[] = {
		{ "", 1 }, { "K", KIB }, { "M", MIB }, { "G", GIB }, { 0 },
	};

	if (!read_scaled(text, units, out_bytes))
		return error_usage(err, -EINVAL, "'%s' is not a size; write 65536, 64K, 128M or 1G",
				   text);
	return 0;
}

#include "format/collapsed/count.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/macros.h"
#include "profile/counts.h"

#define MAX_EXPONENT 1000

struct numeral {
	const char *digits, *end; /* with the point among them */
	long whole_digits; /* how many stand before the point, once the exponent has moved it */
	bool has_comma;
};

static bool is_digit(char c)
{
	return c >= '0' && c <= '9';
}

static bool scan_exponent(const char *at, const char *end, long *exponent)
{
	bool is_negative = at < end && *at == '-';

	if (at < end && (*at == '-' || *at == '+'))
		at++;
	if (at == end)
		return false;
	for (; at < end && is_digit(*at); at++)
		*exponent = MIN(*exponent * 10 + (*at - '0'), MAX_EXPONENT);
	if (is_negative)
		*exponent = -*exponent;
	return at == end;
}

static bool scan(const char *at, const char *end, struct numeral *out)
{
	size_t digits = 0, points = 0;
	long exponent = 0;

	*out = (struct numeral){ .digits = at };
	for (; at < end && *at != 'e' && *at != 'E'; at++) {
		if (is_digit(*at)) {
			digits++;
			out->whole_digits += !points;
		} else if (*at == '.') {
			points++;
		} else if (*at == ',' && digits && at + 1 < end) {
			out->has_comma = true;
		} else {
			return false;
		}
	}
	out->end = at;
	if (at < end && !scan_exponent(at + 1, end, &exponent))
		return false;
	out->whole_digits += exponent;
	return digits && (points <= 1 || out->has_comma);
}

static enum count_verdict evaluate(const struct numeral *numeral, struct decimal *out)
{
	const unsigned __int128 too_large = (unsigned __int128)1 << 100;
	unsigned __int128 units = 0;
	long decimals = -numeral->whole_digits;
	bool rounds_up = false;

	for (const char *at = numeral->digits; at < numeral->end && units < too_large; at++) {
		if (*at == '.')
			continue;
		if (++decimals <= COLLAPSED_MAX_DECIMALS) {
			units = units * 10 + (unsigned int)(*at - '0');
			continue;
		}
		out->is_rounded |= *at != '0';
		rounds_up |= decimals == COLLAPSED_MAX_DECIMALS + 1 && *at >= '5';
	}
	if (units >= too_large)
		return COUNT_TOO_LARGE;
	units += rounds_up;
	for (decimals = MIN(decimals, COLLAPSED_MAX_DECIMALS); decimals > 0 && units % 10 == 0;
	     decimals--)
		units /= 10;
	for (; decimals < 0 && units < too_large; decimals++)
		units *= 10;
	if (units > COUNTS_MAX_TOTAL)
		return COUNT_TOO_LARGE;
	out->units = (uint64_t)units;
	out->decimals = (unsigned int)decimals;
	return COUNT_OK;
}

enum count_verdict collapsed_count_parse(const char *text, size_t len, struct decimal *out)
{
	bool has_sign = len && (text[0] == '-' || text[0] == '+');
	struct numeral numeral;

	*out = (struct decimal){ 0 };
	if (!scan(text + has_sign, text + len, &numeral))
		return COUNT_NO_NUMBER;
	if (text[0] == '-')
		return COUNT_NEGATIVE;
	return numeral.has_comma ? COUNT_HAS_COMMA : evaluate(&numeral, out);
}

char *collapsed_count_format(uint64_t units, unsigned int decimals,
			     char text[COLLAPSED_COUNT_BYTES])
{
	for (; decimals && units % 10 == 0; decimals--)
		units /= 10;

	uint64_t one = counts_power_of_ten(decimals);
	int len = snprintf(text, COLLAPSED_COUNT_BYTES, "%" PRIu64, units / one);

	if (decimals)
		snprintf(text + len, COLLAPSED_COUNT_BYTES - (size_t)len, ".%0*" PRIu64,
			 (int)decimals, units % one);
	return text;
}

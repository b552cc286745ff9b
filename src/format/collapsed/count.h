/* The counts of collapsed stacks, which may have fractions, as exact decimal numbers. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COLLAPSED_MAX_DECIMALS 9
#define COLLAPSED_COUNT_BYTES sizeof("18446744073709551615.")

enum count_verdict {
	COUNT_OK,
	COUNT_NO_NUMBER,
	COUNT_NEGATIVE,
	COUNT_HAS_COMMA, /* "1,234" may be about one, or about a thousand */
	COUNT_TOO_LARGE,
};

struct decimal {
	uint64_t units; /* of 10^-decimals */
	unsigned int decimals; /* as few as will do */
	bool is_rounded;
};

/* Takes "12", "34.", "56.78" and "1.5e+06". */
enum count_verdict collapsed_count_parse(const char *text, size_t len, struct decimal *out);

/* Without trailing zeros in the fraction. Returns text. */
char *collapsed_count_format(uint64_t units, unsigned int decimals,
			     char text[COLLAPSED_COUNT_BYTES]);

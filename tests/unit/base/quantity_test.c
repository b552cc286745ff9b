#include "base/quantity.h"

#include "base/clock.h"
#include "unit.h"

#define REFUSED UINT64_MAX

struct quantity_case {
	const char *text;
	uint64_t want;
};

static void check(int (*parse)(const char *, uint64_t *, struct error *),
		  const struct quantity_case *cases, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		uint64_t got;

		if (parse(cases[i].text, &got, NULL) < 0)
			got = REFUSED;
		if (got != cases[i].want)
			fail_msg("'%s': got %llu", cases[i].text, (unsigned long long)got);
	}
}

static void reads_times(void **state)
{
	static const struct quantity_case cases[] = {
		{ "10", 10 * NS_PER_S },
		{ "500ms", 500 * NS_PER_MS },
		{ "1.05s", 1050 * NS_PER_MS },
		{ ".5", 500 * NS_PER_MS },
		{ "2m", 120 * NS_PER_S },
		{ "1h", 3600 * NS_PER_S },
		{ "0", REFUSED },
		{ "-1", REFUSED },
		{ "1e3", REFUSED },
		{ "s", REFUSED },
		{ ".", REFUSED },
		{ "1 s", REFUSED },
		{ "nan", REFUSED },
		{ "9999999h", REFUSED },
	};

	check(quantity_parse_time, cases, ARRAY_SIZE(cases));
}

static void reads_sizes(void **state)
{
	static const struct quantity_case cases[] = {
		{ "65536", 65536 },   { "64K", 65536 },
		{ "1.5k", 1536 },     { "128M", 134217728 },
		{ "1G", 1073741824 }, { "", REFUSED },
		{ "1T", REFUSED },    { "17179869185G", REFUSED },
	};

	check(quantity_parse_size, cases, ARRAY_SIZE(cases));
}

static int parse_percent(const char *text, uint64_t *out, struct error *err)
{
	return quantity_parse_number(text, 1, 100, out, err);
}

static void reads_numbers_in_a_range(void **state)
{
	static const struct quantity_case cases[] = {
		{ "1", 1 },	    { "100", 100 },
		{ "010", 10 },	    { "0", REFUSED },
		{ "101", REFUSED }, { "5x", REFUSED },
		{ "+5", REFUSED },  { "18446744073709551621", REFUSED },
	};

	check(parse_percent, cases, ARRAY_SIZE(cases));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(reads_times),
		cmocka_unit_test(reads_sizes),
		cmocka_unit_test(reads_numbers_in_a_range),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

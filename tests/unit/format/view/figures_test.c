#include "format/view/figures.h"

#include <string.h>

#include "unit.h"

static void sizes_have_three_digits(void **state)
{
	static const struct {
		const char *name;
		uint64_t bytes;
		const char *want;
	} cases[] = {
		{ "nothing", 0, "0 B" },
		{ "the most bytes", 1023, "1023 B" },
		{ "no zeros at the end", 1024, "1 KiB" },
		{ "two decimals", 1290, "1.26 KiB" },
		{ "one decimal", 12900, "12.6 KiB" },
		{ "no decimals", 300001, "293 KiB" },
		{ "rounding reaches the next unit", MIB - 1, "1 MiB" },
		{ "beyond 32 bits", 4608 * (uint64_t)MIB, "4.5 GiB" },
		{ "the most", UINT64_MAX, "16 EiB" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct figure got = figure_size(cases[i].bytes);

		if (strcmp(got.text, cases[i].want) != 0)
			fail_msg("%s: got %s", cases[i].name, got.text);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(sizes_have_three_digits) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}

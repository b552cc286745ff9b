#include "store/when.h"

#include <stdlib.h>
#include <string.h>

#include "unit.h"

#define US UINT64_C(1000000)
#define HOUR (3600 * US)
#define JANUARY_31 (UINT64_C(1769817600) * US) /* of 2026, at 00:00 UTC */
#define SUMMER_ENDS (UINT64_C(1792890000) * US) /* 2026-10-25, at 01:00 UTC */

static int resolve(const char *text, struct time_range data, uint64_t *us, struct error *err)
{
	struct when when;

	setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", true);
	tzset();
	return when_parse(text, &when, err)
		       ?: when_resolve(&when, &(struct when_context){ data.until_us, .data = data },
				       us, err);
}

static void each_way_of_writing_is_read(void **state)
{
	static const struct {
		const char *text;
		uint64_t us; /* after midnight in UTC */
	} cases[] = {
		{ "10m", 15 * HOUR - 600 * US },
		{ "10m ago", 15 * HOUR - 600 * US },
		{ "-1.5h", 13 * HOUR + 1800 * US },
		{ "now", 15 * HOUR },
		{ "+2.5s", 12 * HOUR + 2500000 },
		{ " 2.5s", 12 * HOUR + 2500000 },
		{ "+0", 12 * HOUR },
		{ "14:05", 13 * HOUR + 300 * US },
		{ "14:05:30.25Z", 14 * HOUR + 330250000 },
		{ "9:00", 8 * HOUR },
		{ "14:05 UTC", 14 * HOUR + 300 * US },
		{ "2026-01-31T14:05", 13 * HOUR + 300 * US },
		{ "2026-01-31 14:05:30,5+02:00", 12 * HOUR + 330500000 },
		{ "2026-01-31t14:05:30z", 14 * HOUR + 330 * US },
		{ "20260131T140530.123Z", 14 * HOUR + 330123000 },
		{ "20260131T1405-0100", 15 * HOUR + 300 * US },
		{ "2026-01-31T14Z", 14 * HOUR },
		{ "2026-02-01", 23 * HOUR },
		{ "@1769860800", 12 * HOUR },
	};
	const struct time_range data = { JANUARY_31 + 12 * HOUR, JANUARY_31 + 15 * HOUR };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		uint64_t us = 0, again = 0;

		if (resolve(cases[i].text, data, &us, NULL) < 0 || us != JANUARY_31 + cases[i].us)
			fail_msg("%s is %s", cases[i].text, when_describe(us).text);
		assert_int_equal(resolve(when_describe(us).text, data, &again, NULL), 0);
		assert_int_equal(again, us);
	}
}

static void a_doubtful_time_is_refused_with_the_cause(void **state)
{
	static const struct {
		const char *text, *cause;
		struct time_range data;
	} cases[] = {
		{ "14:05",
		  "2026-01-31T14:05:00.000+0100 or 2026-02-01T14:05",
		  { JANUARY_31, JANUARY_31 + 48 * HOUR } },
		{ "2026-10-25 02:30",
		  "ambiguous",
		  { SUMMER_ENDS - 2 * HOUR, SUMMER_ENDS + 2 * HOUR } },
		{ "2026-03-29 02:30", "skipped", { JANUARY_31, SUMMER_ENDS } },
		{ "1405", "without a unit", { 0, 0 } },
		{ "01/02/2026", "year first", { 0, 0 } },
		{ "2026-02-30", "not a time", { 0, 0 } },
		{ "25:00", "not a time", { 0, 0 } },
		{ "14:05 CET", "not a time", { 0, 0 } },
		{ "", "not a time", { 0, 0 } },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct error err = { 0 };
		uint64_t us;

		if (resolve(cases[i].text, cases[i].data, &us, &err) == 0 ||
		    !strstr(err.text, cases[i].cause))
			fail_msg("%s: %s", cases[i].text, err.text);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_way_of_writing_is_read),
		cmocka_unit_test(a_doubtful_time_is_refused_with_the_cause),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

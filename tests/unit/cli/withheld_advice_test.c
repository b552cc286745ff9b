#include "cli/withheld_advice.h"

#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "unit.h"

static char said[1024];

static bool keep_line(bool is_error, const char *label, const char *text)
{
	snprintf(said, sizeof(said), "%s", text);
	return true;
}

/* Of a run of 10 s. */
static const char *advice_on(struct withheld_cpu withheld)
{
	said[0] = '\0';
	log_divert(keep_line);
	withheld_advice_give(
		&(struct summary){ .duration_ns = 10 * NS_PER_S, .withheld = withheld });
	log_divert(NULL);
	return said;
}

static void steal_is_told_from_five_percent_and_half_a_second(void **state)
{
	struct withheld_cpu withheld = { .steal_ns = NS_PER_S, .host_cpu_ns = 20 * NS_PER_S };

	assert_non_null(
		strstr(advice_on(withheld), "5.0% of this host's CPU time (steal, 1.00 s)"));
	withheld.steal_ns--;
	assert_string_equal(advice_on(withheld), "");
	withheld = (struct withheld_cpu){ .steal_ns = 100 * NS_PER_MS, .host_cpu_ns = NS_PER_S };
	assert_string_equal(advice_on(withheld), "");
}

static void a_quota_is_told_from_one_percent_of_the_run(void **state)
{
	struct over_quota entry = { .cgroup = "/a\033[2J", .over_quota_ns = 100 * NS_PER_MS };
	const struct withheld_cpu withheld = { .over_quota = { .items = &entry, .count = 1 } };

	assert_non_null(strstr(advice_on(withheld), "cgroup /a?[2J was held back for 0.10 s"));
	entry.over_quota_ns--;
	assert_string_equal(advice_on(withheld), "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(steal_is_told_from_five_percent_and_half_a_second),
		cmocka_unit_test(a_quota_is_told_from_one_percent_of_the_run),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "profile/grouping.h"

#include "unit.h"

static const struct identity sample = {
	.pid = 41, .tid = 42, .cpu = 3, .comm = "server", .thread = "worker", .app = "shop.py"
};

static void roots_follow_the_order_of_the_keys(void **state)
{
	static const char *const want[] = { "cpu=3",  "server",	 "pid=41",   "worker",
					    "tid=42", "shop.py", "[no unit]" };
	AUTO(profile_free) struct profile *profile = profile_new(MIB);
	struct frame_ids stack = { 0 };
	struct grouping grouping;

	assert_int_equal(grouping_parse("cpu,comm,pid,thread,tid,app,unit", &grouping, NULL), 0);
	grouping_append_roots(&grouping, &sample, profile, &stack);
	assert_int_equal(stack.count, ARRAY_SIZE(want));
	for (size_t i = 0; i < ARRAY_SIZE(want); i++)
		assert_string_equal(profile_frame(profile, stack.items[i]).name, want[i]);
	vector_done(&stack);
}

static void bad_lists_are_refused(void **state)
{
	static const char *const cases[] = { "", "pid,", "pids", "pid,comm,pid" };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct grouping grouping;
		struct error err;

		if (grouping_parse(cases[i], &grouping, &err) == 0 || err.class != ERROR_USAGE)
			fail_msg("'%s' was taken", cases[i]);
	}
}

static void endless_roots_stay_within_the_limit(void **state)
{
	AUTO(profile_free) struct profile *profile = profile_new(256 * KIB);
	const struct grouping grouping = { { GROUP_PID }, 1 };
	struct frame_ids stack = { 0 };

	for (struct identity origin = sample; origin.pid < 100000; origin.pid++) {
		stack.count = 0;
		grouping_append_roots(&grouping, &origin, profile, &stack);
		profile_add(profile, &stack, 1);
	}
	assert_string_equal(profile_frame(profile, stack.items[0]).name, "[other]");
	assert_in_range(profile_memory_bytes(profile), 256 * KIB, 512 * KIB);
	vector_done(&stack);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(roots_follow_the_order_of_the_keys),
		cmocka_unit_test(bad_lists_are_refused),
		cmocka_unit_test(endless_roots_stay_within_the_limit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

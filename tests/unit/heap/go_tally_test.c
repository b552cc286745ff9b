#include "heap/go/tally.h"

#include "unit.h"

#define OBJECT_BYTES 1000
#define EVERY_OBJECT 1

static void what_is_in_use_follows_what_the_run_has_judged(void **state)
{
	static const struct {
		struct go_counts first, now;
		uint64_t allocated, in_use;
		bool is_unjudged;
	} cases[] = {
		/* A leak, garbage, and half of each, whose newer objects are taken to be alike. */
		{ .now = { { 50, 0 }, { 100, 0 } }, 100, 100, false },
		{ .now = { { 50, 50 }, { 100, 50 } }, 100, 0, false },
		{ .now = { { 50, 25 }, { 100, 25 } }, 100, 50, false },
		/* The earlier heap does not count, nor does it make the growth negative. */
		{ { { 500, 0 }, { 500, 0 } }, { { 550, 0 }, { 600, 0 } }, 100, 100, false },
		{ { { 500, 0 }, { 500, 0 } }, { { 550, 400 }, { 600, 400 } }, 100, 0, false },
		/* It made only garbage before, and nothing has been judged since. */
		{ { { 900, 900 }, { 900, 900 } }, { { 900, 900 }, { 1000, 900 } }, 100, 100, true },
		{ .now = { { 0, 0 }, { 100, 30 } }, 100, 70, true },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct heap_change tally =
			go_tally(cases[i].first, cases[i].now, OBJECT_BYTES, EVERY_OBJECT);

		assert_int_equal(tally.allocated.objects, cases[i].allocated);
		assert_int_equal(tally.in_use.objects, cases[i].in_use);
		assert_int_equal(tally.in_use.bytes, cases[i].in_use * OBJECT_BYTES);
		assert_int_equal(tally.is_unjudged, cases[i].is_unjudged);
	}
}

static void a_small_object_stands_for_the_rate_and_a_large_one_for_itself(void **state)
{
	const struct go_counts none = { 0 }, one = { { 1, 0 }, { 1, 0 } };

	assert_in_range(go_tally(none, one, 16, 512 * KIB).in_use.bytes, 512 * KIB, 513 * KIB);
	assert_int_equal(go_tally(none, one, 64 * MIB, 512 * KIB).in_use.bytes, 64 * MIB);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_is_in_use_follows_what_the_run_has_judged),
		cmocka_unit_test(a_small_object_stands_for_the_rate_and_a_large_one_for_itself),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

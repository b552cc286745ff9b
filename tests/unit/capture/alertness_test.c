#include "capture/alertness.h"

#include "base/clock.h"
#include "unit.h"

#define NOW_NS (100 * NS_PER_S)

static struct alertness after_familiar_files(struct capture_options options)
{
	struct alertness alertness = alertness_make(&options);

	assert_true(alertness.is_alert);
	/* However slowly they come. */
	for (uint64_t i = 1; i <= 100; i++)
		alertness_note(&alertness, 5, false, i * NS_PER_S);
	return alertness;
}

static void familiar_files_wake_nobody_at_any_rate_or_in_any_mode(void **state)
{
	const struct capture_options cases[] = { { .frequency_hz = 19 },
						 { .frequency_hz = 9999 },
						 { .period = 1000 },
						 { .mode = MODE_WALL, .frequency_hz = 99 } };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct alertness alertness = after_familiar_files(cases[i]);

		assert_false(alertness.is_alert);
		assert_int_equal(alertness.due_ns, UINT64_MAX);
	}
}

static void any_file_wakes_where_uprobes_are_placed(void **state)
{
	const char *const events[] = { "uprobe:libc:open" };

	assert_true(after_familiar_files((struct capture_options){ .mode = MODE_HEAP }).is_alert);
	assert_true(
		after_familiar_files((struct capture_options){ .events = events, .event_count = 1 })
			.is_alert);
}

static void a_strange_file_alerts_with_one_more_drain(void **state)
{
	struct alertness alertness =
		after_familiar_files((struct capture_options){ .frequency_hz = 99 });

	alertness_note(&alertness, 1000, true, NOW_NS);
	assert_true(alertness.is_alert);
	assert_int_equal(alertness.due_ns, NOW_NS);
	alertness_note(&alertness, 5, false, NOW_NS);
	assert_true(alertness.is_alert);
	assert_int_equal(alertness.due_ns, UINT64_MAX);
}

static void frame_pointers_poll_each_period_until_it_is_quiet(void **state)
{
	const struct capture_options options = { .frequency_hz = 200,
						 .unwind = UNWIND_FRAME_POINTERS };
	struct alertness alertness = alertness_make(&options);

	alertness_note(&alertness, 1000, false, NOW_NS);
	assert_false(alertness.is_alert);
	assert_int_equal(alertness.due_ns, NOW_NS + 5 * NS_PER_MS);
	alertness_note(&alertness, 0, false, alertness.due_ns);
	assert_true(alertness.is_alert);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(familiar_files_wake_nobody_at_any_rate_or_in_any_mode),
		cmocka_unit_test(any_file_wakes_where_uprobes_are_placed),
		cmocka_unit_test(a_strange_file_alerts_with_one_more_drain),
		cmocka_unit_test(frame_pointers_poll_each_period_until_it_is_quiet),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

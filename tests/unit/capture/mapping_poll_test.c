#include "capture/mapping_poll.h"

#include "base/clock.h"
#include "unit.h"

#define INTERVAL_NS (25 * NS_PER_MS)

/* Returns the time of the last drain. */
static uint64_t drain_for_a_second(struct mapping_poll *poll, uint64_t now_ns, uint64_t step_ns,
				   size_t records)
{
	for (uint64_t end_ns = now_ns + NS_PER_S; now_ns < end_ns;) {
		now_ns += step_ns;
		mapping_poll_note(poll, records, false, now_ns);
	}
	return now_ns;
}

static void only_a_storm_is_polled_for(void **state)
{
	struct mapping_poll poll = mapping_poll_make(INTERVAL_NS);
	uint64_t now_ns = drain_for_a_second(&poll, NS_PER_S, 50 * NS_PER_MS, 5);

	assert_false(poll.is_polling);
	now_ns = drain_for_a_second(&poll, now_ns, NS_PER_MS, 5);
	assert_true(poll.is_polling);
	assert_int_equal(poll.due_ns, now_ns + INTERVAL_NS);
	drain_for_a_second(&poll, now_ns, INTERVAL_NS, 0);
	assert_false(poll.is_polling);
	assert_int_equal(poll.due_ns, UINT64_MAX);
}

static void a_new_file_ends_it_with_one_more_drain(void **state)
{
	struct mapping_poll poll = mapping_poll_make(INTERVAL_NS);
	uint64_t now_ns = drain_for_a_second(&poll, NS_PER_S, NS_PER_MS, 5);

	mapping_poll_note(&poll, 1000, true, now_ns);
	assert_false(poll.is_polling);
	assert_int_equal(poll.due_ns, now_ns);
	mapping_poll_note(&poll, 5, false, now_ns);
	assert_false(poll.is_polling);
	assert_int_equal(poll.due_ns, UINT64_MAX);
}

static void high_rates_and_waits_are_never_polled_for(void **state)
{
	struct mapping_poll poll = mapping_poll_make(
		mapping_poll_interval_ns(&(struct capture_options){ .frequency_hz = 999 }));

	drain_for_a_second(&poll, NS_PER_S, NS_PER_MS, 1000);
	assert_false(poll.is_polling);

	struct capture_options options = { .mode = MODE_CPU, .frequency_hz = 200 };
	assert_int_equal(mapping_poll_interval_ns(&options), INTERVAL_NS);
	options.unwind = UNWIND_FRAME_POINTERS;
	assert_int_equal(mapping_poll_interval_ns(&options), NS_PER_S / options.frequency_hz);
	options.mode = MODE_OFF_CPU;
	assert_int_equal(mapping_poll_interval_ns(&options), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_a_storm_is_polled_for),
		cmocka_unit_test(a_new_file_ends_it_with_one_more_drain),
		cmocka_unit_test(high_rates_and_waits_are_never_polled_for),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "capture/waits/sweep_rest.h"

#include "unit.h"

#define HOUR_NS (3600 * NS_PER_S)

static void a_sweep_earns_fifty_times_its_cost(void **state)
{
	assert_int_equal(sweep_rest_end_ns(HOUR_NS, HOUR_NS, NS_PER_MS), HOUR_NS + 50 * NS_PER_MS);
}

static void a_rare_sweep_is_paid_from_saved_rest(void **state)
{
	assert_true(sweep_rest_end_ns(0, HOUR_NS, NS_PER_S) < HOUR_NS);
}

static void frequent_cuts_run_up_no_debt(void **state)
{
	uint64_t end_ns = 0;

	for (uint64_t now_ns = 0; now_ns < HOUR_NS; now_ns += 200 * NS_PER_MS) {
		end_ns = sweep_rest_end_ns(end_ns, now_ns, 10 * NS_PER_MS);
		assert_in_range(end_ns, now_ns, now_ns + NS_PER_S);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_sweep_earns_fifty_times_its_cost),
		cmocka_unit_test(a_rare_sweep_is_paid_from_saved_rest),
		cmocka_unit_test(frequent_cuts_run_up_no_debt),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

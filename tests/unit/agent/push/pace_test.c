#include "agent/push/pace.h"

#include "base/clock.h"
#include "unit.h"

#define NOW_NS (1000 * NS_PER_S)

static bool refuse(struct push_pace *pace, uint64_t round, int status, struct part_history *part)
{
	struct push_outcome outcome = { .verdict = PUSH_TRY_AGAIN, .status = status };

	return push_pace_failed(pace, round, &outcome, part, NOW_NS);
}

static struct push_pace wide_open(void)
{
	struct push_pace pace = PUSH_PACE_INIT;

	for (int i = 0; i < 2 * PUSH_MAX_WINDOW; i++)
		push_pace_answered(&pace, true);
	assert_int_equal(pace.window, PUSH_MAX_WINDOW);
	return pace;
}

static void failures_of_one_round_count_once(void **state)
{
	struct push_pace busy = wide_open(), down = busy;

	for (int i = 0; i < PUSH_MAX_WINDOW; i++) {
		refuse(&busy, 0, 429, &(struct part_history){ 0 });
		refuse(&down, 0, 503, &(struct part_history){ 0 });
	}
	assert_int_equal(busy.window, PUSH_MAX_WINDOW / 2);
	assert_int_equal(busy.pause_ns, 0);
	assert_int_equal(down.window, 1);
	assert_int_equal(down.pause_ns, NS_PER_S);
}

static void no_outage_costs_a_part(void **state)
{
	struct push_pace pace = wide_open();
	struct part_history part = { 0 };

	for (int i = 0; i < 10000; i++)
		assert_true(refuse(&pace, pace.round, 503, &part));
	assert_in_range(pace.retry_at_ns - NOW_NS, 30 * NS_PER_S, 60 * NS_PER_S);
	assert_true(part.due_ns < pace.retry_at_ns);
}

static void a_part_that_alone_is_refused_slows_no_other_and_is_given_up(void **state)
{
	struct push_pace pace = wide_open();
	struct part_history part = { 0 };
	uint64_t waited_ns = 0;

	for (int tries = 0; refuse(&pace, pace.round, 500, &part); tries++) {
		assert_true(tries < 100);
		assert_true(!tries || !pace.pause_ns);
		waited_ns += part.due_ns - NOW_NS;
		push_pace_answered(&pace, true);
	}
	assert_true(waited_ns >= 1800 * NS_PER_S);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(failures_of_one_round_count_once),
		cmocka_unit_test(no_outage_costs_a_part),
		cmocka_unit_test(a_part_that_alone_is_refused_slows_no_other_and_is_given_up),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

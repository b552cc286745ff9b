#include "capture/event_order.h"

#include "unit.h"

static void a_coarse_clock_keeps_a_threads_waits_in_order(void **state)
{
	struct event events[] = {
		{ .type = EVENT_SAMPLE, .time_ns = 4, .sample.wait.id = 1 },
		{ .type = EVENT_MAPPING, .time_ns = 5 },
		{ .type = EVENT_WAIT_REPORT, .time_ns = 5, .wait_report.ended_id = 1 },
		{ .type = EVENT_SAMPLE, .time_ns = 5, .sample.wait.id = 2 },
		{ .type = EVENT_WAIT_REPORT, .time_ns = 5, .wait_report.ended_id = 2 },
		{ .type = EVENT_WAIT_REPORT, .time_ns = 5, .wait_report.is_last = true },
		{ .type = EVENT_FORK, .time_ns = 6 },
	};
	struct event_list pending = { 0 }, batch = { 0 };

	for (size_t i = ARRAY_SIZE(events); i-- > 0;)
		vector_push(&pending, &events[i]);
	event_order_release(&pending, 5, &batch);

	assert_int_equal(batch.count, ARRAY_SIZE(events) - 1);
	for (size_t i = 0; i < batch.count; i++)
		assert_ptr_equal(batch.items[i], &events[i]);
	assert_int_equal(pending.count, 1);
	assert_int_equal(pending.items[0]->type, EVENT_FORK);
	vector_done(&pending);
	vector_done(&batch);
}

static void a_change_of_the_heap_comes_before_its_sample(void **state)
{
	struct event events[] = {
		{ .type = EVENT_EXEC_END, .time_ns = 5 },
		{ .type = EVENT_HEAP_CHANGE, .time_ns = 5 },
		{ .type = EVENT_SAMPLE, .time_ns = 5 },
		{ .type = EVENT_EXIT, .time_ns = 5 },
	};
	struct event_list pending = { 0 }, batch = { 0 };

	for (size_t i = ARRAY_SIZE(events); i-- > 0;)
		vector_push(&pending, &events[i]);
	event_order_release(&pending, 5, &batch);

	assert_int_equal(batch.count, ARRAY_SIZE(events));
	for (size_t i = 0; i < batch.count; i++)
		assert_ptr_equal(batch.items[i], &events[i]);
	vector_done(&pending);
	vector_done(&batch);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_coarse_clock_keeps_a_threads_waits_in_order),
		cmocka_unit_test(a_change_of_the_heap_comes_before_its_sample),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

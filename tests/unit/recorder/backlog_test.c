#include "recorder/backlog.h"

#include "base/clock.h"
#include "base/memory_budget.h"
#include "unit.h"

static void add(struct backlog *backlog, enum event_type type, uint64_t first_ns, size_t count)
{
	struct event_list batch = { 0 };

	for (size_t i = 0; i < count; i++) {
		struct event *event = event_alloc(type, 1, first_ns + i, 0);

		if (type == EVENT_SAMPLE)
			event->sample.count = 3;
		vector_push(&batch, event);
	}
	backlog_add(backlog, &batch, first_ns + count);
}

static void what_does_not_fit_is_counted_or_becomes_a_gap(void **state)
{
	struct backlog backlog;
	struct event_list events;
	uint64_t horizon_ns;

	backlog_init(&backlog, 10 * sizeof(struct event));
	add(&backlog, EVENT_SAMPLE, 100, 25);
	add(&backlog, EVENT_FORK, 200, 25);
	backlog_close(&backlog);

	assert_int_equal(backlog_dropped_samples(&backlog), 15 * 3);
	assert_true(backlog_take(&backlog, &events, &horizon_ns));
	assert_int_equal(horizon_ns, 225);
	assert_int_equal(events.count, 21);
	assert_int_equal(events.items[20]->type, EVENT_GAP);
	assert_int_equal(events.items[20]->time_ns, 210);
	assert_int_equal(events.items[20]->gap_end_ns, 225);
	event_list_done(&events);
	assert_false(backlog_take(&backlog, &events, &horizon_ns));
	backlog_done(&backlog);
}

static void a_dropped_wait_keeps_its_start_and_its_end(void **state)
{
	const struct wait_share share = { 1, .ns = { 30, 0, 12 } };
	struct event *sample = event_alloc(EVENT_SAMPLE, 1, 200, 4096);
	struct event *report = event_alloc(EVENT_WAIT_REPORT, 1, 300, 4096);
	struct event_list events = { 0 };
	struct backlog backlog;
	uint64_t horizon_ns;

	sample->sample = (struct sample){ .count = 1, .wait.id = 2 };
	report->wait_report =
		(struct wait_report){ .ended_id = 2, .shares = &share, .share_count = 1 };
	vector_push(&events, sample);
	vector_push(&events, report);
	backlog_init(&backlog, sizeof(struct event));
	add(&backlog, EVENT_SAMPLE, 100, 1);
	backlog_add(&backlog, &events, 400);

	assert_int_equal(backlog_dropped_samples(&backlog), 1);
	assert_int_equal(backlog_dropped_wait_ns(&backlog, 0), 42);
	assert_true(backlog_take(&backlog, &events, &horizon_ns));
	assert_int_equal(events.count, 3);
	assert_int_equal(events.items[1]->sample.wait.id, 2);
	assert_int_equal(events.items[1]->sample.count, 0);
	assert_int_equal(events.items[2]->wait_report.ended_id, 2);
	event_list_done(&events);
	backlog_done(&backlog);
}

static void over_the_memory_budget_it_keeps_little(void **state)
{
	const size_t count = 20000;
	struct backlog backlog;

	backlog_init(&backlog, 32 * MIB);
	add(&backlog, EVENT_SAMPLE, 0, count);
	assert_int_equal(backlog_dropped_samples(&backlog), 0);

	assert_int_equal(memory_budget_set((struct memory_limits){ 1, 1, 1 }), 0);
	add(&backlog, EVENT_SAMPLE, count, count);
	assert_int_equal(backlog_dropped_samples(&backlog), 3 * count);

	memory_budget_set((struct memory_limits){ 0 });
	backlog_done(&backlog);
}

static void a_taker_who_is_behind_gets_a_second_at_a_time(void **state)
{
	struct backlog backlog;
	struct event_list events;
	uint64_t horizon_ns;

	backlog_init(&backlog, MIB);
	for (uint64_t quarter = 0; quarter < 12; quarter++)
		add(&backlog, EVENT_SAMPLE, quarter * NS_PER_S / 4, 5);
	backlog_close(&backlog);

	for (uint64_t second = 0; second < 3; second++) {
		assert_true(backlog_take(&backlog, &events, &horizon_ns));
		assert_int_equal(events.count, 4 * 5);
		assert_int_equal(events.items[0]->time_ns, second * NS_PER_S);
		assert_int_equal(horizon_ns, events.items[events.count - 1]->time_ns + 1);
		event_list_done(&events);
	}
	assert_int_equal(backlog.bytes, 0);
	assert_false(backlog_take(&backlog, &events, &horizon_ns));
	backlog_done(&backlog);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_does_not_fit_is_counted_or_becomes_a_gap),
		cmocka_unit_test(a_dropped_wait_keeps_its_start_and_its_end),
		cmocka_unit_test(over_the_memory_budget_it_keeps_little),
		cmocka_unit_test(a_taker_who_is_behind_gets_a_second_at_a_time),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

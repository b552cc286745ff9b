#include "capture/pending.h"

#include "base/memory_budget.h"
#include "unit.h"

#define SAMPLES 2000
#define STACK_BYTES (16 * KIB)

static struct event *new_sample(uint64_t time_ns, uint64_t wait_id)
{
	struct event *event = event_alloc(EVENT_SAMPLE, 1, time_ns, STACK_BYTES);

	event->sample.count = 1;
	event->sample.wait.id = wait_id;
	return event;
}

static void past_the_budget_samples_are_counted_and_the_rest_leave_a_gap(void **state)
{
	struct pending pending = { 0 };
	struct event_list batch = { 0 };
	uint64_t kept = 0;

	memory_budget_set((struct memory_limits){ 1, 1, 1 });
	for (uint64_t i = 1; i <= SAMPLES; i++)
		kept += pending_add(&pending, new_sample(i, 0));
	assert_in_range(kept * STACK_BYTES, PENDING_UNCHECKED_BYTES / 2,
			3 * PENDING_UNCHECKED_BYTES / 2);
	assert_int_equal(kept + pending.dropped_samples, SAMPLES);
	assert_false(pending_add(&pending, event_alloc(EVENT_FORK, 2, SAMPLES + 1, 0)));
	assert_false(pending_add(&pending, new_sample(SAMPLES + 2, 7)));

	pending_cut(&pending, UINT64_MAX, &batch);
	assert_int_equal(batch.count, kept + 2);
	assert_int_equal(batch.items[kept]->type, EVENT_GAP);
	assert_int_equal(batch.items[kept + 1]->sample.wait.id, 7);
	assert_true(pending_add(&pending, new_sample(SAMPLES + 3, 0)));
	event_list_done(&batch);
	event_list_done(&pending.events);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(past_the_budget_samples_are_counted_and_the_rest_leave_a_gap),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

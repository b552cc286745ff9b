#include "capture/waits/wait_ledger.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "bpf/waits/records.h"
#include "unit.h"

/* Plays BPF's part for one thread. */
struct thread {
	struct wait_ledger *ledger;
	struct wait_report_record record;
	uint64_t now_ns, id;
	struct event *report; /* the last, as the ledger completed it */
};

struct wait {
	uint32_t state, site;
	uint64_t blocked_ns, runnable_ns;
};

static const struct wait nap = { RECORD_SLEEP, 1, 100000, 3000 };

static int set_up(void **state)
{
	struct thread *thread = *state = xzalloc(sizeof(*thread));

	thread->ledger = xmalloc(sizeof(*thread->ledger));
	*thread->ledger = wait_ledger_make(2, 0);
	thread->now_ns = NS_PER_S;
	thread->record = (struct wait_report_record){ .thread = 1, .first_ns = NS_PER_S };
	return 0;
}

static int tear_down(void **state)
{
	struct thread *thread = *state;

	event_release(thread->report);
	wait_ledger_done(thread->ledger);
	free(thread->ledger);
	free(thread);
	return 0;
}

static const struct wait_report *send_report(struct thread *thread)
{
	struct cursor record = cursor_over(&thread->record, sizeof(thread->record));

	thread->record.time_ns = thread->now_ns;
	assert_true(wait_ledger_is_report(record));
	event_release(thread->report);
	thread->report = wait_ledger_decode(record);
	wait_ledger_enter(thread->ledger, thread->report);
	return &thread->report->wait_report;
}

static void send_stack(struct thread *thread, bool is_swept)
{
	struct event event = { .type = EVENT_SAMPLE, .time_ns = thread->now_ns };

	event.sample.exec_count = thread->record.exec_count;
	event.sample.wait = (struct wait_start){ .id = thread->id + 1,
						 .thread = thread->record.thread,
						 .is_swept = is_swept };
	wait_ledger_enter(thread->ledger, &event);
}

static void end_marked_wait(struct thread *thread, struct wait wait)
{
	uint64_t since_ns = thread->now_ns;

	thread->now_ns += wait.blocked_ns + wait.runnable_ns;
	thread->record.ended = (struct ended_wait){ .id = ++thread->id,
						    .since_ns = since_ns,
						    .woken_ns = since_ns + wait.blocked_ns,
						    .end_ns = thread->now_ns,
						    .state = wait.state,
						    .site = wait.site };
}

static const struct wait_report *wait_with_stack(struct thread *thread, struct wait wait)
{
	send_stack(thread, false);
	end_marked_wait(thread, wait);
	return send_report(thread);
}

static void wait_without_stack(struct thread *thread, struct wait wait)
{
	uint32_t kind = wait_class(wait.state, wait.blocked_ns);

	thread->id++;
	thread->now_ns += wait.blocked_ns + wait.runnable_ns;
	thread->record.totals[kind].blocked_ns += wait.blocked_ns;
	thread->record.totals[kind].runnable_ns += wait.runnable_ns;
	thread->record.sites[kind] = wait.site;
}

static uint64_t shared_ns(const struct wait_report *report, uint64_t id, enum wait_state state)
{
	for (size_t i = 0; i < report->share_count; i++) {
		if (report->shares[i].id == id)
			return report->shares[i].ns[state];
	}
	return 0;
}

static void a_wait_with_a_stack_ends_once(void **state)
{
	const struct wait_report *report = wait_with_stack(*state, nap);

	assert_int_equal(report->ended_id, 1);
	assert_int_equal(report->woken_ns, NS_PER_S + nap.blocked_ns);
	assert_int_equal(report->end_ns, report->woken_ns + nap.runnable_ns);

	report = send_report(*state);
	assert_int_equal(report->ended_id, 0);
	assert_int_equal(report->share_count, 1);
	assert_int_equal(report->shares[0].id, 1);
	assert_int_equal(shared_ns(report, 1, WAIT_SLEEP), 0);
}

static void each_state_goes_to_its_own_stand_in(void **state)
{
	const struct wait waits[] = { nap,
				      { RECORD_UNINTERRUPTIBLE, 2, 110000, 40 },
				      { RECORD_RUNNABLE, 3, 0, 7000 } };

	for (size_t i = 0; i < ARRAY_SIZE(waits); i++)
		wait_with_stack(*state, waits[i]);
	for (size_t i = 0; i < ARRAY_SIZE(waits); i++)
		wait_without_stack(*state, waits[i]);

	const struct wait_report *report = send_report(*state);
	assert_int_equal(shared_ns(report, 1, WAIT_SLEEP), 100000);
	assert_int_equal(shared_ns(report, 1, WAIT_RUNNABLE), 3000);
	assert_int_equal(shared_ns(report, 2, WAIT_UNINTERRUPTIBLE), 110000);
	assert_int_equal(shared_ns(report, 2, WAIT_RUNNABLE), 40);
	assert_int_equal(shared_ns(report, 3, WAIT_RUNNABLE), 7000);
}

static void another_length_stands_in_only_at_the_same_place(void **state)
{
	wait_with_stack(*state, nap);
	wait_without_stack(*state, (struct wait){ RECORD_SLEEP, nap.site, 2000000, 0 });
	wait_without_stack(*state, (struct wait){ RECORD_SLEEP, nap.site + 1, 9000000, 0 });

	const struct wait_report *report = send_report(*state);
	assert_int_equal(shared_ns(report, 1, WAIT_SLEEP), 2000000);
	assert_int_equal(shared_ns(report, 0, WAIT_SLEEP), 9000000);
}

static void an_exec_ends_the_stand_ins(void **state)
{
	struct thread *thread = *state;

	wait_with_stack(thread, nap);
	thread->record.exec_count++;
	wait_without_stack(thread, nap);
	assert_int_equal(shared_ns(send_report(thread), 0, WAIT_SLEEP), nap.blocked_ns);
}

static void a_wait_that_a_sweep_let_go_counts_once(void **state)
{
	end_marked_wait(*state, nap);

	const struct wait_report *report = send_report(*state);
	assert_int_equal(report->ended_id, 0);
	assert_int_equal(shared_ns(report, 0, WAIT_SLEEP), nap.blocked_ns);
	assert_int_equal(send_report(*state)->share_count, 0);
}

static void a_swept_wait_that_ends_at_once_is_no_stand_in(void **state)
{
	send_stack(*state, true);
	end_marked_wait(*state, nap);

	const struct wait_report *report = send_report(*state);
	assert_int_equal(report->ended_id, 1);
	assert_int_equal(report->share_count, 0);
}

static void a_report_that_is_behind_adds_nothing(void **state)
{
	struct thread *thread = *state;
	struct wait_report_record earlier = thread->record;

	wait_without_stack(thread, nap);
	thread->record.ran_ns = 500;
	assert_int_equal(send_report(thread)->ran_ns, 500);

	struct wait_report_record later = thread->record;
	for (int i = 0; i < 2; i++) {
		thread->record = i ? later : earlier;
		assert_int_equal(send_report(thread)->ran_ns, 0);
		assert_int_equal(send_report(thread)->share_count, 0);
	}
}

static void threads_that_are_gone_are_forgotten(void **state)
{
	struct thread *thread = *state;

	thread->record.is_last = true;
	assert_true(send_report(thread)->is_last);
	assert_int_equal(thread->ledger->threads.count, 0);

	/* The first sleeps on. The others' last reports are lost. */
	thread->record.is_last = false;
	send_stack(thread, false);
	for (thread->record.thread = 2; thread->record.thread < 10; thread->record.thread++)
		send_report(thread);
	thread->now_ns += 600 * NS_PER_S;
	thread->record.thread = 1;
	end_marked_wait(thread, nap);
	assert_int_equal(send_report(thread)->ended_id, 1);
	assert_int_equal(thread->ledger->threads.count, 1);
}

static void a_malformed_report_is_refused(void **state)
{
	struct wait_report_record record = { 0 };

	assert_null(wait_ledger_decode(cursor_over(&record, sizeof(record) - 1)));
	record.ended.state = RECORD_RUNNABLE + 1;
	assert_null(wait_ledger_decode(cursor_over(&record, sizeof(record))));
}

#define WAIT_COUNT 4000000
#define WAITS_PER_STACK 50

/* The first two share a class, in which one lasts three times as long as the other. */
static const struct wait sites[] = {
	{ RECORD_SLEEP, 0, 20000, 0 },	  { RECORD_SLEEP, 1, 60000, 0 },
	{ RECORD_SLEEP, 2, 1000, 500 },	  { RECORD_SLEEP, 3, 3000000, 0 },
	{ RECORD_RUNNABLE, 4, 0, 40000 }, { RECORD_UNINTERRUPTIBLE, 5, 30000, 100 },
};

/* The last of the estimates is the time without a stack. */
static void add_shares(const struct wait_report *report, const uint8_t *site_by_id,
		       uint64_t *estimates_ns)
{
	for (size_t i = 0; i < report->share_count; i++) {
		for (int state = 0; state < WAIT_STATE_COUNT; state++)
			estimates_ns[site_by_id[report->shares[i].id]] +=
				report->shares[i].ns[state];
	}
}

static void totals_are_exact_and_stacks_unbiased(void **state)
{
	struct thread *thread = *state;
	AUTO(free) uint8_t *site_by_id = xmalloc(WAIT_COUNT + 1);
	uint64_t truths_ns[ARRAY_SIZE(sites)] = { 0 }, estimates_ns[ARRAY_SIZE(sites) + 1] = { 0 };
	uint64_t seed = 1;

	site_by_id[0] = ARRAY_SIZE(sites);
	for (size_t id = 1; id <= WAIT_COUNT; id++) {
		struct wait wait = sites[next_random(&seed) % ARRAY_SIZE(sites)];

		site_by_id[id] = (uint8_t)wait.site;
		truths_ns[wait.site] += wait.blocked_ns + wait.runnable_ns;
		if (next_random(&seed) % WAITS_PER_STACK) {
			wait_without_stack(thread, wait);
			continue;
		}
		/* Half of these find the ring full. */
		if (next_random(&seed) % 2)
			add_shares(send_report(thread), site_by_id, estimates_ns);

		uint64_t since_ns = thread->now_ns;
		const struct wait_report *report = wait_with_stack(thread, wait);
		estimates_ns[site_by_id[report->ended_id]] += report->end_ns - since_ns;
		add_shares(report, site_by_id, estimates_ns);
	}
	add_shares(send_report(thread), site_by_id, estimates_ns);

	uint64_t total_ns = estimates_ns[ARRAY_SIZE(sites)];
	for (size_t i = 0; i < ARRAY_SIZE(sites); i++) {
		assert_in_range(estimates_ns[i], truths_ns[i] / 100 * 95, truths_ns[i] / 100 * 105);
		total_ns += estimates_ns[i];
	}
	assert_int_equal(total_ns, thread->now_ns - NS_PER_S);
}

#define LEDGER_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		LEDGER_TEST(a_wait_with_a_stack_ends_once),
		LEDGER_TEST(each_state_goes_to_its_own_stand_in),
		LEDGER_TEST(another_length_stands_in_only_at_the_same_place),
		LEDGER_TEST(an_exec_ends_the_stand_ins),
		LEDGER_TEST(a_wait_that_a_sweep_let_go_counts_once),
		LEDGER_TEST(a_swept_wait_that_ends_at_once_is_no_stand_in),
		LEDGER_TEST(a_report_that_is_behind_adds_nothing),
		LEDGER_TEST(threads_that_are_gone_are_forgotten),
		cmocka_unit_test(a_malformed_report_is_refused),
		LEDGER_TEST(totals_are_exact_and_stacks_unbiased),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

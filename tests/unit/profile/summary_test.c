#include "profile/summary.h"

#include "unit.h"

static void the_busiest_processes_are_kept(void **state)
{
	const int total = 3 * SUMMARY_MAX_PROCESSES;
	struct summary summary = { 0 };

	/* 7 has no factor in common with total, so each count comes once. */
	for (int i = 0; i < total; i++) {
		struct summary_process process = { .comm = xstrdup("p"), .samples = i * 7 % total };

		summary_add_process(&summary, process);
	}
	assert_int_equal(summary.processes.count, SUMMARY_MAX_PROCESSES);
	assert_int_equal(summary.processes_left_out, total - SUMMARY_MAX_PROCESSES);
	for (int i = 0; i < SUMMARY_MAX_PROCESSES; i++)
		assert_int_equal(summary.processes.items[i].samples, total - 1 - i);
	summary_done(&summary);
}

static void the_first_exits_are_kept(void **state)
{
	struct summary summary = { 0 };

	for (pid_t pid = 1; pid <= SUMMARY_MAX_EXITS + 5; pid++)
		summary_add_exit(&summary, pid, "job", 256, NULL, NULL);
	assert_int_equal(summary.exits.items[summary.exits.count - 1].pid, SUMMARY_MAX_EXITS);
	assert_int_equal(summary.exits_left_out, 5);
	summary_done(&summary);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_busiest_processes_are_kept),
		cmocka_unit_test(the_first_exits_are_kept),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

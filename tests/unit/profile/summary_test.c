#include "profile/summary.h"

#include "base/cleanup.h"
#include "base/table.h"
#include "unit.h"

#define PAGE_BYTES 4096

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

static size_t count_pages(const struct summary *summary)
{
	struct table pages = TABLE_OF(uintptr_t, char);

	vector_for_each(process, &summary->processes)
		table_insert(&pages, &(uintptr_t){ (uintptr_t)process->comm / PAGE_BYTES }, NULL);
	vector_for_each(ended, &summary->exits)
		table_insert(&pages, &(uintptr_t){ (uintptr_t)ended->comm / PAGE_BYTES }, NULL);

	size_t count = pages.count;
	table_done(&pages);
	return count;
}

static void names_that_last_pin_few_pages(void **state)
{
	const int total = 10 * SUMMARY_MAX_PROCESSES + 500;
	VECTOR(char *) others = { 0 };
	struct summary summary = { 0 };

	/* Each displaces another, and one in twenty stays for good. */
	for (int i = 0; i < total; i++) {
		struct summary_process process = { .pid = i,
						   .comm = xasprintf("job-%d", i),
						   .pod = xasprintf("pod-%d", i),
						   .samples = i % 20 ? i : total };

		if (i % 10 == 0)
			summary_add_exit(&summary, i, process.comm, 256, NULL, NULL);
		summary_add_process(&summary, process);
		for (int j = 0; j < 20; j++)
			vector_push(&others, xasprintf("job-%d", i));
	}
	vector_for_each(process, &summary.processes) {
		AUTO(free) char *comm = xasprintf("job-%d", process->pid);
		AUTO(free) char *pod = xasprintf("pod-%d", process->pid);

		assert_string_equal(process->comm, comm);
		assert_string_equal(process->pod, pod);
		assert_null(process->exe);
	}
	assert_in_range(count_pages(&summary), 1, 25);
	vector_for_each(other, &others)
		free(*other);
	vector_done(&others);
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
		cmocka_unit_test(names_that_last_pin_few_pages),
		cmocka_unit_test(the_first_exits_are_kept),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "recorder/quota_ledger.h"

#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "scratch.h"

static void name_none(void *context, struct summary_process *process)
{
}

static struct quota_ledger *new_ledger(void)
{
	return quota_ledger_new(".", (struct container_namer){ .describe = name_none });
}

static void set_throttled(const char *cgroup, int ns)
{
	AUTO(free) char *path = xasprintf("%s/cpu.stat", cgroup);
	AUTO(free) char *text = xasprintf("nr_periods 1\nthrottled_time %d\n", ns);

	mkdir(cgroup, 0700);
	scratch_write(path, text);
}

/* Of the one cgroup that may be listed. */
static uint64_t reported_ns(const struct quota_ledger *ledger, uint64_t since_ns)
{
	struct withheld_cpu report = quota_ledger_report(ledger, since_ns);
	uint64_t ns = report.over_quota.count ? report.over_quota.items->over_quota_ns : 0;

	assert_in_range(report.over_quota.count, 0, 1);
	withheld_cpu_done(&report);
	return ns;
}

static void one_that_is_sampled_late_counts_from_the_start_of_the_run(void **state)
{
	set_throttled("a", 1000);
	set_throttled("a/b", 0);

	struct quota_ledger *ledger = new_ledger();
	set_throttled("a", 1300);
	set_throttled("unsampled", 5000);
	quota_ledger_add(ledger, "/a/b", 60 * NS_PER_S);
	assert_int_equal(reported_ns(ledger, 0), 300);
	quota_ledger_free(ledger);
}

static void one_that_is_removed_keeps_its_figure_and_adds_to_it_when_it_is_back(void **state)
{
	struct quota_ledger *ledger = new_ledger();

	set_throttled("a", 700);
	quota_ledger_add(ledger, "/a", NS_PER_S);
	assert_int_equal(rename("a", "old"), 0); /* so that its inode is not used again */
	assert_true(quota_ledger_read_due(ledger, 2 * NS_PER_S) == UINT64_MAX);
	assert_int_equal(reported_ns(ledger, 0), 700);
	assert_int_equal(reported_ns(ledger, 3 * NS_PER_S), 0);

	set_throttled("a", 900);
	quota_ledger_add(ledger, "/a", 4 * NS_PER_S);
	assert_int_equal(reported_ns(ledger, 3 * NS_PER_S), 1600);
	quota_ledger_free(ledger);
}

static void one_that_is_long_gone_is_forgotten_unless_it_was_held_back(void **state)
{
	struct quota_ledger *ledger = new_ledger();

	set_throttled("a", 700);
	quota_ledger_add(ledger, "/a", NS_PER_S);
	assert_int_equal(rename("a", "old"), 0);
	set_throttled("b", 0);
	quota_ledger_add(ledger, "/b", NS_PER_S);
	assert_int_equal(rename("b", "older"), 0);
	quota_ledger_read_due(ledger, 2 * NS_PER_S);
	quota_ledger_read_due(ledger, 600 * NS_PER_S);
	assert_int_equal(reported_ns(ledger, 0), 700);

	set_throttled("b", 5);
	quota_ledger_add(ledger, "/b", 601 * NS_PER_S);

	struct withheld_cpu report = quota_ledger_report(ledger, 601 * NS_PER_S);
	assert_int_equal(report.over_quota.count, 1);
	assert_int_equal(report.over_quota.items->periods, 1);
	withheld_cpu_done(&report);
	quota_ledger_free(ledger);
}

static void a_quiet_one_is_read_more_rarely(void **state)
{
	struct quota_ledger *ledger = new_ledger();
	uint64_t now_ns = NS_PER_S;

	set_throttled("a", 0);
	quota_ledger_add(ledger, "/a", now_ns);
	for (int i = 0; i < 10; i++)
		now_ns = quota_ledger_read_due(ledger, now_ns);
	assert_true(now_ns > 20 * NS_PER_S);
	set_throttled("a", 5);
	assert_int_equal(quota_ledger_read_due(ledger, now_ns), now_ns + 250 * NS_PER_MS);
	quota_ledger_free(ledger);
}

static void a_flood_of_cgroups_does_not_cost_one_that_was_held_back(void **state)
{
	struct quota_ledger *ledger = new_ledger();

	set_throttled("a", 700);
	quota_ledger_add(ledger, "/a", 1);
	for (int i = 0; i < QUOTA_LEDGER_MAX_CGROUPS + 10; i++) {
		AUTO(free) char *path = xasprintf("/%d", i);

		quota_ledger_add(ledger, path, 2);
	}
	assert_int_equal(reported_ns(ledger, 0), 700);
	quota_ledger_free(ledger);
}

static void those_that_are_gone_leave_room_for_the_living(void **state)
{
	struct quota_ledger *ledger = new_ledger();

	mkdir("past", 0700);
	for (int i = 0; i < QUOTA_LEDGER_MAX_CGROUPS; i++) {
		AUTO(free) char *path = xasprintf("/past/%d", i);

		set_throttled(path + 1, 1000 + i);
		quota_ledger_add(ledger, path, NS_PER_S);
	}
	assert_int_equal(rename("past", "old"), 0);
	quota_ledger_read_due(ledger, 2 * NS_PER_S);

	set_throttled("a", 7);
	quota_ledger_add(ledger, "/a", 3 * NS_PER_S);
	set_throttled("b", 0);
	quota_ledger_add(ledger, "/b", 3 * NS_PER_S);
	assert_int_equal(reported_ns(ledger, 3 * NS_PER_S), 7);

	struct withheld_cpu report = quota_ledger_report(ledger, 0);
	assert_int_equal(report.over_quota.items->over_quota_ns, 999 + QUOTA_LEDGER_MAX_CGROUPS);
	withheld_cpu_done(&report);
	quota_ledger_free(ledger);
}

static void the_longest_are_listed_and_the_others_counted(void **state)
{
	struct quota_ledger *ledger = new_ledger();

	for (int i = 1; i <= WITHHELD_MAX_CGROUPS + 2; i++) {
		AUTO(free) char *path = xasprintf("/%d", i);

		set_throttled(path + 1, i);
		quota_ledger_add(ledger, path, 1);
	}

	struct withheld_cpu report = quota_ledger_report(ledger, 0);
	assert_string_equal(report.over_quota.items->cgroup, "/102");
	assert_int_equal(report.over_quota_left_out, 2);
	withheld_cpu_done(&report);
	quota_ledger_free(ledger);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCRATCH_TEST(one_that_is_sampled_late_counts_from_the_start_of_the_run),
		SCRATCH_TEST(one_that_is_removed_keeps_its_figure_and_adds_to_it_when_it_is_back),
		SCRATCH_TEST(one_that_is_long_gone_is_forgotten_unless_it_was_held_back),
		SCRATCH_TEST(a_quiet_one_is_read_more_rarely),
		SCRATCH_TEST(a_flood_of_cgroups_does_not_cost_one_that_was_held_back),
		SCRATCH_TEST(those_that_are_gone_leave_room_for_the_living),
		SCRATCH_TEST(the_longest_are_listed_and_the_others_counted),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

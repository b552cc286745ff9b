#include "proc/cpu_cgroups.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "proc/cpu_stat.h"
#include "scratch.h"

static void paths_start_at_the_mount(void **state)
{
	static const struct {
		const char *name;
		char *anchor, *anchor_in_proc;
		const char *text, *want;
	} cases[] = {
		{ "v2", "", "", "0::/a/b", "/a/b" },
		{ "the root", "", "", "0::/", "" },
		{ "v1 comes first", "", "", "3:cpuset:/x\n2:cpuacct,cpu:/a:b\n0::/y", "/a:b" },
		{ "no cpu controller", "", "", "3:cpuset:/x\n2:cpuacct:/y", NULL },
		{ "within a namespace", "/pods/us", "", "0::/inner", "/pods/us/inner" },
		{ "beside it", "/pods/us", "", "0::/../them", "/pods/them" },
		{ "above it", "/pods/us", "", "0::/../..", "" },
		{ "above the mount", "/us", "", "0::/../../x", NULL },
		{ "a name with dots", "/us", "", "0::/..x", "/us/..x" },
		{ "a mount of a part", "", "/docker/a", "1:cpu:/docker/a/b", "/b" },
		{ "beside that part", "", "/docker/a", "1:cpu:/docker/ab", NULL },
		{ "nonsense", "", "", "\n:\n::\n0::x", NULL },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct cpu_cgroups cgroups = { NULL, cases[i].anchor, cases[i].anchor_in_proc };
		AUTO(free) char *text = xstrdup(cases[i].text);
		AUTO(free) char *path = cpu_cgroups_parse(&cgroups, text);

		if (strcmp(path ?: "none", cases[i].want ?: "none") != 0)
			fail_msg("%s: %s", cases[i].name, path ?: "none");
	}
}

static void both_versions_of_cpu_stat_give_nanoseconds(void **state)
{
	static const struct {
		const char *text;
		struct cpu_stat want;
	} cases[] = {
		{ "nr_periods 9\nnr_throttled 4\nthrottled_time 1500\nnr_bursts 7",
		  { 9, 4, 1500 } },
		{ "usage_usec 8\nnr_periods 9\nnr_throttled 4\nthrottled_usec 15\n",
		  { 9, 4, 15000 } },
		{ "usage_usec 8\nuser_usec 3", { 0 } },
		{ "\nnr_periods -5\nnr_throttled_x 4\nx.throttled_time 3\nthrottled_usec", { 0 } },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct cpu_stat got = cpu_stat_parse(cases[i].text);

		assert_memory_equal(&got, &cases[i].want, sizeof(got));
	}
}

static void both_versions_of_a_quota_give_cpus(void **state)
{
	assert_true(cpu_stat_read_quota(".") == 0);
	scratch_write("cpu.cfs_period_us", "100000\n");
	scratch_write("cpu.cfs_quota_us", "-1\n");
	assert_true(cpu_stat_read_quota(".") == 0);
	scratch_write("cpu.cfs_quota_us", "250000\n");
	assert_true(cpu_stat_read_quota(".") == 2.5);
	scratch_write("cpu.max", "max 100000\n");
	assert_true(cpu_stat_read_quota(".") == 0);
	scratch_write("cpu.max", "5000 20000\n");
	assert_true(cpu_stat_read_quota(".") == 0.25);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(paths_start_at_the_mount),
		cmocka_unit_test(both_versions_of_cpu_stat_give_nanoseconds),
		SCRATCH_TEST(both_versions_of_a_quota_give_cpus),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

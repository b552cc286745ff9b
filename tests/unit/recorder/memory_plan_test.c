#include "recorder/memory_plan.h"

#include <errno.h>

#include "base/memory_budget.h"
#include "capture/bpf/map_plan.h"
#include "unit.h"

#define NO_CGROUP UINT64_MAX

static struct capture_memory capture_on(int cpu_count, enum capture_mode mode)
{
	const struct capture_options options = { .mode = mode,
						 .frequency_hz = 19,
						 .stack_bytes = CAPTURE_DEFAULT_STACK_BYTES };
	struct map_plan plan;
	struct error err;

	assert_int_equal(map_plan_make(&options, cpu_count, &plan, &err), 0);
	return (struct capture_memory){
		.map_bytes = map_plan_bytes(&plan),
		.batch_bytes = CAPTURE_BATCH_BYTES + (size_t)plan.ring_count * plan.ring_bytes,
	};
}

static void the_default_leaves_room_for_each_cpu(void **state)
{
	for (int cpu_count = 1; cpu_count <= 1024; cpu_count++) {
		struct capture_memory capture =
			capture_on(cpu_count, cpu_count % 2 ? MODE_WALL : MODE_CPU);
		struct error err;
		size_t bytes;

		assert_int_equal(memory_plan_default(cpu_count, NO_CGROUP, capture, &bytes, &err),
				 0);
		assert_int_equal(bytes == 128 * MIB, cpu_count <= 32);
		assert_int_equal(memory_plan_apply(bytes, capture, &err), 0);
		assert_true(memory_budget_share(1, SIZE_MAX) >= MAX(cpu_count, 32) * MIB);
	}
}

static void the_default_gives_way_to_a_cgroup(void **state)
{
	static const struct {
		const char *name;
		int cpu_count;
		size_t cgroup_mib, least_mib, most_mib; /* the last two are 0 for a refusal */
	} cases[] = {
		{ "a small host does not grow into it", 4, 1024, 128, 128 },
		{ "a small host in a small one", 4, 100, 75, 75 },
		{ "never less than it takes to start", 2, 32, 25, 40 },
		{ "a large host with room", 256, 2048, 800, 800 },
		{ "a large host without", 256, 256, 192, 192 },
		{ "the maps alone would fill it", 1024, 256, 0, 0 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct capture_memory capture = capture_on(cases[i].cpu_count, MODE_CPU);
		struct error err;
		size_t bytes = 0;
		int rc = memory_plan_default(cases[i].cpu_count, cases[i].cgroup_mib * MIB, capture,
					     &bytes, &err);

		if (rc != (cases[i].most_mib ? 0 : -ENOMEM) || bytes < cases[i].least_mib * MIB ||
		    bytes > cases[i].most_mib * MIB)
			fail_msg("%s: %d, and %zu bytes", cases[i].name, rc, bytes);
		if (rc == 0)
			assert_int_equal(memory_plan_apply(bytes, capture, &err), 0);
	}
}

static void the_backlog_outlasts_a_stalled_job(void **state)
{
	for (int cpu_count = 1; cpu_count <= 1024; cpu_count++)
		assert_true(memory_plan_backlog_bytes(cpu_count) >= 4 * KIB * 99 * 2 * cpu_count);
	assert_int_equal(memory_plan_backlog_bytes(2), 32 * MIB);
}

static void caches_grow_with_the_cpus_as_far_as_memory_allows(void **state)
{
	struct error err;

	memory_budget_set((struct memory_limits){ 0 });
	assert_int_equal(memory_plan_cache_doublings(32), 0);
	assert_int_equal(memory_plan_cache_doublings(33), 1);
	assert_int_equal(memory_plan_cache_doublings(256), 3);
	assert_int_equal(memory_plan_cache_doublings(1024), 4);

	assert_int_equal(memory_plan_apply(800 * MIB, capture_on(256, MODE_CPU), &err), 0);
	assert_int_equal(memory_plan_cache_doublings(256), 3);
	assert_int_equal(memory_plan_apply(128 * MIB, capture_on(256, MODE_CPU), &err), 0);
	assert_int_equal(memory_plan_cache_doublings(256), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_default_leaves_room_for_each_cpu),
		cmocka_unit_test(the_default_gives_way_to_a_cgroup),
		cmocka_unit_test(the_backlog_outlasts_a_stalled_job),
		cmocka_unit_test(caches_grow_with_the_cpus_as_far_as_memory_allows),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

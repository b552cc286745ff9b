#include "capture/bpf/map_plan.h"

#include "unit.h"

/* Older kernels hand each CPU 128 free entries, and evict from a map that has none left. */
static void interpreters_fit_beside_the_free_entries_of_every_cpu(void **state)
{
	const struct capture_options options = { .frequency_hz = 99 };

	for (int cpu_count = 1; cpu_count <= 512; cpu_count *= 2) {
		struct map_plan plan;
		struct error err;

		assert_int_equal(map_plan_make(&options, cpu_count, &plan, &err), 0);
		assert_true(plan.script_file_entries >= SCRIPT_MAX_FILES + 128U * cpu_count);
	}
}

static struct map_plan plan_for(enum capture_mode mode)
{
	const struct capture_options options = { .frequency_hz = 99, .mode = mode };
	struct map_plan plan;
	struct error err;

	assert_int_equal(map_plan_make(&options, 4, &plan, &err), 0);
	return plan;
}

static void a_mode_has_a_builder_for_each_program_that_can_run_at_once(void **state)
{
	struct map_plan cpu = plan_for(MODE_CPU), wall = plan_for(MODE_WALL);

	assert_int_equal(cpu.builder_count, 4);
	assert_int_equal(cpu.wait_thread_entries, 1);
	assert_int_equal(plan_for(MODE_OFF_CPU).builder_count, 4 + 1);
	assert_int_equal(wall.settings.first_switch_builder, 4);
	assert_int_equal(wall.settings.sweep_builder, 4 + 4);
	assert_int_equal(wall.builder_count, 4 + 4 + 1);
}

static void rings_grow_with_the_cpus(void **state)
{
	const struct capture_options options = { .frequency_hz = 99,
						 .stack_bytes = CAPTURE_DEFAULT_STACK_BYTES };

	for (uint32_t cpu_count = 1; cpu_count <= 1024; cpu_count++) {
		struct map_plan plan;
		struct error err;

		assert_int_equal(map_plan_make(&options, (int)cpu_count, &plan, &err), 0);
		assert_true(plan.ring_count * CPUS_PER_RING >= cpu_count);
		assert_true(plan.ring_bytes >= MIN(cpu_count, CPUS_PER_RING) * 99 * KIB);
		assert_true(plan.lifecycle_ring_bytes >=
			    cpu_count * 100 * sizeof(struct lifecycle_record));
		assert_int_equal(__builtin_popcount(plan.lifecycle_ring_bytes), 1);
		assert_true(map_plan_bytes(&plan) <= 4 * MIB + cpu_count * MIB / 2);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(interpreters_fit_beside_the_free_entries_of_every_cpu),
		cmocka_unit_test(rings_grow_with_the_cpus),
		cmocka_unit_test(a_mode_has_a_builder_for_each_program_that_can_run_at_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

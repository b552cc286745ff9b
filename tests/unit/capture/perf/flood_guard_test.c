#include "capture/perf/flood_guard.h"

#include <stdlib.h>

#include "base/clock.h"
#include "unit.h"

#define PID 100
#define PAGE 4096
#define BASE UINT64_C(0x10000000)

struct rig {
	struct flood_guard guard;
	struct event_list blurs;
	uint64_t now_ns;
};

static int set_up(void **state)
{
	*state = xmemdup(&(struct rig){ .now_ns = NS_PER_S }, sizeof(struct rig));
	return 0;
}

static int tear_down(void **state)
{
	event_list_done(&((struct rig *)*state)->blurs);
	free(*state);
	return 0;
}

static bool map(struct rig *rig, pid_t pid, uint64_t start, uint64_t inode)
{
	const struct mapping_event mapping = { .start = start,
					       .end = start + PAGE,
					       .inode = inode };

	rig->now_ns += 2 * NS_PER_US;
	return flood_guard_admits(&rig->guard, pid, rig->now_ns, &mapping);
}

static void begin_flood(struct rig *rig)
{
	size_t admitted = 0;

	for (int i = 0; i < 30000; i++)
		admitted += map(rig, PID, BASE, 0);
	assert_in_range(admitted, 20000, 21000);
	flood_guard_tell(&rig->guard, &rig->blurs);
}

static bool is_covered(const struct rig *rig, uint64_t start, uint64_t time_ns)
{
	vector_for_each(event, &rig->blurs) {
		const struct mapping_event *blur = &(*event)->mapping;

		if (blur->start <= start && start + PAGE <= blur->end &&
		    (*event)->time_ns <= time_ns && time_ns < blur->blurred_until_ns)
			return true;
	}
	return false;
}

static void a_few_blurs_cover_all_that_is_not_admitted(void **state)
{
	struct rig *rig = *state;
	unsigned short seed[3] = { 1, 2, 3 };

	begin_flood(rig);
	for (int drain = 0; drain < 600; drain++) {
		uint64_t starts[300], first_ns = rig->now_ns;

		for (size_t i = 0; i < ARRAY_SIZE(starts); i++) {
			starts[i] = BASE * (1 + nrand48(seed) % 12) + PAGE * (nrand48(seed) % 64);
			assert_false(map(rig, PID, starts[i], 0));
		}
		flood_guard_tell(&rig->guard, &rig->blurs);
		for (size_t i = 0; i < ARRAY_SIZE(starts); i++)
			assert_true(is_covered(rig, starts[i], first_ns + 2 * NS_PER_US * (i + 1)));
	}
	assert_in_range(rig->blurs.count, 8, 600);
}

static void a_flood_spares_files_elsewhere_and_other_processes(void **state)
{
	begin_flood(*state);
	assert_true(map(*state, PID, 2 * BASE, 7));
	assert_false(map(*state, PID, BASE, 7));
	assert_true(map(*state, PID + 1, BASE, 0));
	assert_true(map(*state, PID + FLOOD_SLOTS, BASE, 0));
	assert_false(map(*state, PID, BASE, 0));
}

static void a_blur_grows_to_an_older_mapping_and_to_a_file(void **state)
{
	struct rig *rig = *state;

	begin_flood(rig);
	rig->now_ns = rig->blurs.items[0]->time_ns - NS_PER_MS;
	assert_false(map(rig, PID, BASE, 0));
	flood_guard_tell(&rig->guard, &rig->blurs);
	assert_true(is_covered(rig, BASE, rig->now_ns));

	assert_false(map(rig, PID, BASE, 7));
	flood_guard_tell(&rig->guard, &rig->blurs);
	assert_int_equal(rig->blurs.items[rig->blurs.count - 1]->mapping.inode, 7);
}

static void a_pause_or_an_exec_ends_it(void **state)
{
	struct rig *rig = *state;

	begin_flood(rig);
	flood_guard_note_exec(&rig->guard, PID, &rig->blurs);
	begin_flood(rig);
	rig->now_ns += NS_PER_S;
	assert_true(map(rig, PID, BASE, 0));
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_few_blurs_cover_all_that_is_not_admitted),
		TEST(a_flood_spares_files_elsewhere_and_other_processes),
		TEST(a_blur_grows_to_an_older_mapping_and_to_a_file),
		TEST(a_pause_or_an_exec_ends_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

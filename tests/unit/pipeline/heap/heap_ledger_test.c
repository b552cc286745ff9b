#include "pipeline/heap/heap_ledger.h"

#include "base/clock.h"
#include "profile/heap.h"
#include "unit.h"

#define MAX_BLOCKS 16
#define END_MS 60000

struct rig {
	struct heap_ledger *ledger;
	struct profile *profile;
	uint32_t stack_id;
	uint64_t last_block;
	bool is_live[MAX_BLOCKS]; /* as BPF has it */
};

static int sweep(void *context, live_block_visitor *keep, void *keep_context)
{
	struct rig *rig = context;

	for (uint64_t block = 1; block <= rig->last_block; block++)
		rig->is_live[block] = rig->is_live[block] && keep(keep_context, block, 0);
	return 0;
}

static int set_up(void **state)
{
	struct rig *rig = *state = xzalloc(sizeof(*rig));

	rig->ledger = heap_ledger_new((struct event_source){ rig, .sweep_heap = sweep });
	rig->profile = profile_new(PROFILE_DEFAULT_MAX_BYTES);

	struct profile_info info = { 0 };
	heap_describe(&info);
	profile_set_info(rig->profile, &info);

	uint32_t frame = profile_intern_frame(rig->profile, (struct frame){ .name = "leak" });
	rig->stack_id = profile_add_stack(rig->profile,
					  (struct stack){ frame_path_over(&frame), .depth = 1 });
	return 0;
}

static int tear_down(void **state)
{
	struct rig *rig = *state;

	heap_ledger_free(rig->ledger);
	profile_free(rig->profile);
	free(rig);
	return 0;
}

static uint64_t allocate(struct rig *rig, pid_t pid, uint64_t time_ms, uint64_t bytes)
{
	uint64_t block = ++rig->last_block;
	struct event event = { EVENT_SAMPLE, pid, .time_ns = time_ms * NS_PER_MS };

	event.sample.heap =
		(struct heap_change){ HEAP_ALLOCATE, block, .size = bytes, .weight = bytes };
	assert_int_equal(heap_ledger_take_sample(rig->ledger, &event), HEAP_FOLLOWED);
	heap_ledger_set_stack(rig->ledger, block, rig->stack_id);
	rig->is_live[block] = true;
	return block;
}

static void end(struct rig *rig, pid_t pid, uint64_t time_ms, enum event_type how,
		const struct oom_kill *oom_kill)
{
	heap_ledger_apply(rig->ledger, &(struct event){ how, pid, time_ms * NS_PER_MS,
							.lifecycle.oom_kill = oom_kill });
	heap_ledger_tidy(rig->ledger, rig->profile, time_ms * NS_PER_MS);
}

static void assert_totals(struct rig *rig, uint64_t in_use, uint64_t allocated)
{
	struct summary_heap totals = { 0 };

	heap_ledger_tidy(rig->ledger, rig->profile, END_MS * NS_PER_MS);
	heap_ledger_finish(rig->ledger, rig->profile, &totals);
	assert_int_equal(totals.in_use.bytes, in_use);
	assert_int_equal(totals.allocated.bytes, allocated);
	assert_int_equal(profile_stack(rig->profile, rig->stack_id).count, in_use);
}

static void a_free_and_an_exec_end_the_use(void **state)
{
	struct rig *rig = *state;

	allocate(rig, 1, 10, 1);
	end(rig, 1, 20, EVENT_EXEC_END, NULL);
	rig->is_live[allocate(rig, 1, 30, 20)] = false;
	allocate(rig, 1, 40, 300);
	assert_totals(rig, 300, 321);
}

static void the_last_to_end_keep_what_they_had_side_by_side(void **state)
{
	struct rig *rig = *state;

	allocate(rig, 1, 10, 1);
	allocate(rig, 2, 20, 50000);
	end(rig, 2, 30, EVENT_EXIT, NULL);
	allocate(rig, 3, 5000, 20);
	end(rig, 3, 5010, EVENT_EXIT, NULL);
	allocate(rig, 4, 5020, 4000);
	end(rig, 4, 5030, EVENT_EXIT, NULL);
	allocate(rig, 5, 5040, 300);
	end(rig, 5, 5050, EVENT_EXIT, NULL);
	end(rig, 1, 5060, EVENT_EXIT, NULL);
	assert_totals(rig, 4001, 54321);
}

static void beside_a_survivor_only_a_victim_and_the_last_second_count(void **state)
{
	struct rig *rig = *state;

	allocate(rig, 1, 10, 1);
	end(rig, 1, 20, EVENT_EXIT, &(struct oom_kill){ 0 });
	allocate(rig, 2, 30, 20);
	end(rig, 2, 40, EVENT_EXIT, NULL);
	allocate(rig, 3, 50, 300);
	end(rig, 3, END_MS - 100, EVENT_EXIT, NULL);
	heap_ledger_note_survivors(rig->ledger, END_MS * NS_PER_MS);
	assert_totals(rig, 301, 321);
}

static void a_survivor_needs_no_block(void **state)
{
	struct rig *rig = *state;

	allocate(rig, 2, 30, 20);
	end(rig, 2, 40, EVENT_EXIT, NULL);
	heap_ledger_note_survivors(rig->ledger, END_MS * NS_PER_MS);
	assert_totals(rig, 0, 20);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_free_and_an_exec_end_the_use),
		TEST(the_last_to_end_keep_what_they_had_side_by_side),
		TEST(beside_a_survivor_only_a_victim_and_the_last_second_count),
		TEST(a_survivor_needs_no_block),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

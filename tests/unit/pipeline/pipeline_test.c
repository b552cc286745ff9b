/* Drives all the stages after the capture with made-up events about this program's own code. */
#include "base/log.h"
#include "pipeline/rig.h"

static size_t lane_count;

static int set_up(void **state)
{
	return set_up_with(state, (struct pipeline_options){ .lane_count = lane_count });
}

static void a_child_keeps_what_it_inherited(void **state)
{
	struct rig *rig = *state;

	add_exec(rig, PARENT, true);
	add_lifecycle(rig, EVENT_FORK, CHILD,
		      (struct lifecycle_event){ .start_time_ns = 2, .parent_pid = PARENT });
	add_sample(rig, "before", PARENT, 1, 0);
	add_exec(rig, PARENT, false);
	add_sample(rig, "after", PARENT, 1, 1);
	add_sample(rig, "child", CHILD, 2, 0);
	run(rig);

	assert_string_equal(leaf_of(rig, "before"), "landmark");
	assert_string_equal(leaf_of(rig, "after"), "[unknown]");
	assert_string_equal(leaf_of(rig, "child"), "landmark");
	assert_int_equal(rig->summary.processes.count, 3);
}

static void missed_events_lend_no_old_names(void **state)
{
	struct rig *rig = *state;

	add_exec(rig, PARENT, true);
	add_sample(rig, "first", PARENT, 1, 0);
	add_sample(rig, "reused pid", PARENT, 2, 0);
	add_exec(rig, PARENT, true);
	add_sample(rig, "second", PARENT, 2, 1);
	add_sample(rig, "missed exec", PARENT, 2, 2);
	add_exec(rig, CHILD, true);
	add(rig, event_new_gap(rig->now_ns, rig->now_ns + 1));
	rig->now_ns += 2;
	add_sample(rig, "after a gap", CHILD, 3, 0);
	run(rig);

	assert_string_equal(leaf_of(rig, "first"), "landmark");
	assert_string_equal(leaf_of(rig, "reused pid"), "[unknown]");
	assert_string_equal(leaf_of(rig, "second"), "landmark");
	assert_string_equal(leaf_of(rig, "missed exec"), "[unknown]");
	assert_string_equal(leaf_of(rig, "after a gap"), "[unknown]");
	assert_int_equal(rig->summary.samples.written, 5);
}

static void a_blur_over_a_file_is_no_generated_code(void **state)
{
	struct rig *rig = *state;
	const struct mapping_event blur = { .start = rig->text.start,
					    .end = rig->text.end,
					    .path = "//anon",
					    .blurred_until_ns = rig->now_ns + NS_PER_S };

	add_exec(rig, PARENT, true);
	add_sample(rig, "before", PARENT, 1, 0);
	for (int i = 0; i < 2; i++) {
		add(rig, event_new_mapping(PARENT, rig->now_ns++, &blur));
		add_sample(rig, "within", PARENT, 1, 0);
	}
	run(rig);

	assert_string_equal(leaf_of(rig, "before"), "landmark");
	assert_string_equal(leaf_of(rig, "within"), "[unknown]");
	assert_int_equal(rig->summary.samples.truncated[TRUNCATION_NO_MAPPING], 2);
}

static void an_older_process_is_read_from_proc(void **state)
{
	struct rig *rig = *state;

	add_lifecycle(rig, EVENT_DISCOVERY, getpid(),
		      (struct lifecycle_event){ .start_time_ns = 1 });
	add_sample(rig, "old", getpid(), 1, 0);
	run(rig);

	assert_string_equal(leaf_of(rig, "old"), "landmark");
	assert_string_equal(rig->summary.processes.items[0].exe, rig->text_path);
}

static void proc_never_names_a_sample_from_before_an_exec(void **state)
{
	struct rig *rig = *state;

	add_sample(rig, "old", getpid(), 1, 0);
	add_exec(rig, getpid(), false);
	run(rig);
	assert_string_equal(leaf_of(rig, "old"), "[unknown]");
}

static void proc_never_names_a_sample_from_before_the_mapping(void **state)
{
	struct rig *rig = *state;

	add_sample(rig, "old", getpid(), 1, 0);
	add(rig, event_new_mapping(getpid(), rig->now_ns++, &rig->text));
	add_sample(rig, "new", getpid(), 1, 0);
	run(rig);

	assert_string_equal(leaf_of(rig, "old"), "[unknown]");
	assert_string_equal(leaf_of(rig, "new"), "landmark");
}

static void only_sampled_failures_are_reported_and_only_once(void **state)
{
	struct rig *rig = *state;
	struct lifecycle_event failure = { .start_time_ns = 1, .wait_status = 7 << 8 };

	add_sample(rig, "job", PARENT, 1, 0);
	add_lifecycle(rig, EVENT_EXIT, PARENT, failure);
	add_lifecycle(rig, EVENT_EXIT, PARENT, failure);
	add_lifecycle(rig, EVENT_EXIT, CHILD, failure);
	run(rig);

	assert_int_equal(rig->summary.exits.count, 1);
	assert_int_equal(rig->summary.exits.items[0].pid, PARENT);
}

/* Each retirement means a pass over all processes. */
static void a_stream_of_batches_is_tidied_only_now_and_then(void **state)
{
	struct rig *rig = *state;
	size_t passes = 0;

	for (pid_t pid = CHILD; pid < CHILD + 200; pid++) {
		size_t retired = rig->summary.processes.count;

		add_exec(rig, pid, true);
		add_sample(rig, "brief", pid, 1, 0);
		add_lifecycle(rig, EVENT_EXIT, pid, (struct lifecycle_event){ .start_time_ns = 1 });
		rig->now_ns += 20 * NS_PER_MS;
		pipeline_take(rig->pipeline, &rig->batch, rig->now_ns);
		passes += rig->summary.processes.count > retired;
	}
	assert_in_range(passes, 4, 8); /* in four seconds */
	assert_true(rig->summary.processes.count > 150);
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_child_keeps_what_it_inherited),
		TEST(missed_events_lend_no_old_names),
		TEST(a_blur_over_a_file_is_no_generated_code),
		TEST(an_older_process_is_read_from_proc),
		TEST(proc_never_names_a_sample_from_before_an_exec),
		TEST(proc_never_names_a_sample_from_before_the_mapping),
		TEST(a_stream_of_batches_is_tidied_only_now_and_then),
		TEST(only_sampled_failures_are_reported_and_only_once),
	};

	log_set_level(LOG_LEVEL_QUIET);

	int failures = 0;
	for (lane_count = 1; lane_count <= 3; lane_count += 2)
		failures += cmocka_run_group_tests(tests, NULL, NULL);
	return failures;
}

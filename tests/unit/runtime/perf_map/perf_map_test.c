/* Whose map names a sample, as processes fork and exec. They are real, but only wait. */
#include "runtime/perf_map/perf_map.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/memory_budget.h"
#include "unit.h"

#define CODE 0x1000
#define FILE_TIME_STEP_US 30000 /* files are stamped by the tick */

struct rig {
	void *shared;
	struct intern names;
	pid_t pids[2];
};

static char *map_path(pid_t pid)
{
	return xasprintf("/tmp/perf-%d.map", pid);
}

static int set_up(void **state)
{
	struct rig *rig = *state = xzalloc(sizeof(*rig));

	for (size_t i = 0; i < ARRAY_SIZE(rig->pids); i++) {
		rig->pids[i] = fork();
		if (rig->pids[i] == 0) {
			prctl(PR_SET_PDEATHSIG, SIGKILL);
			pause();
			_exit(0);
		}
	}
	rig->shared = perf_map_runtime.open(NULL);
	return 0;
}

static int tear_down(void **state)
{
	struct rig *rig = *state;

	perf_map_runtime.close(rig->shared);
	intern_done(&rig->names);
	for (size_t i = 0; i < ARRAY_SIZE(rig->pids); i++) {
		AUTO(free) char *path = map_path(rig->pids[i]);

		unlink(path);
		kill(rig->pids[i], SIGKILL);
		waitpid(rig->pids[i], NULL, 0);
	}
	free(rig);
	return 0;
}

static void tell(struct rig *rig, enum event_type type, pid_t pid, pid_t parent_pid)
{
	const struct event event = { .type = type,
				     .pid = pid,
				     .time_ns = clock_now_ns(),
				     .lifecycle.parent_pid = parent_pid };

	perf_map_runtime.see_event(rig->shared, &event, true);
}

static void write_map(pid_t pid, const char *line)
{
	AUTO(free) char *path = map_path(pid);

	usleep(FILE_TIME_STEP_US);

	FILE *file = fopen(path, "ae");
	assert_non_null(file);
	fputs(line, file);
	fclose(file);
	usleep(FILE_TIME_STEP_US);
}

static const char *name_of_frame(struct rig *rig, pid_t pid, uint32_t exec_count,
				 struct user_frame frame)
{
	const struct event sample = { .type = EVENT_SAMPLE,
				      .pid = pid,
				      .time_ns = clock_now_ns(),
				      .sample = { .start_time_ns = 1, .exec_count = exec_count } };

	perf_map_runtime.name_frames(rig->shared, &sample,
				     &(struct user_stack_trace){ .frames = &frame, .count = 1 },
				     &rig->names);
	return frame.name ?: "none";
}

static const char *name_at(struct rig *rig, pid_t pid, uint32_t exec_count, uint64_t address)
{
	return name_of_frame(rig, pid, exec_count,
			     (struct user_frame){ address, .code.kind = CODE_ANONYMOUS });
}

static pid_t start_jit(struct rig *rig)
{
	pid_t pid = rig->pids[0];

	tell(rig, EVENT_EXEC_BEGIN, pid, 0);
	write_map(pid, "1000 10 first\n");
	assert_string_equal(name_at(rig, pid, 0, CODE), "first");
	return pid;
}

static void a_map_is_followed_as_it_grows(void **state)
{
	struct rig *rig = *state;
	pid_t pid = start_jit(rig);

	assert_string_equal(name_at(rig, pid, 0, CODE + 0x10), "none");
	write_map(pid, "1010 10 second\n");
	assert_string_equal(name_at(rig, pid, 0, CODE + 0x10), "second");
	assert_string_equal(name_at(rig, rig->pids[1], 0, CODE), "none");
}

static void only_unclaimed_generated_code_is_named(void **state)
{
	struct rig *rig = *state;
	pid_t pid = start_jit(rig);
	const struct user_frame claimed = { CODE, .code.kind = CODE_ANONYMOUS, .kind = FRAME_JIT };
	const struct user_frame gone = { CODE, .code.kind = CODE_FILE_GONE };

	assert_string_equal(name_of_frame(rig, pid, 0, claimed), "none");
	assert_string_equal(name_of_frame(rig, pid, 0, gone), "none");
}

static void a_child_has_its_parents_names_as_of_the_fork(void **state)
{
	struct rig *rig = *state;
	pid_t parent = start_jit(rig), child = rig->pids[1];

	tell(rig, EVENT_FORK, child, parent);
	write_map(parent, "1010 10 later\n");
	assert_string_equal(name_at(rig, parent, 0, CODE + 0x10), "later");
	assert_string_equal(name_at(rig, child, 0, CODE + 0x10), "none");

	tell(rig, EVENT_EXIT, parent, 0);
	perf_map_runtime.tidy(rig->shared, clock_now_ns());
	assert_string_equal(name_at(rig, child, 0, CODE), "first");
}

static void an_exec_ends_the_names(void **state)
{
	struct rig *rig = *state;
	pid_t pid = start_jit(rig);

	tell(rig, EVENT_EXEC_BEGIN, pid, 0);
	assert_string_equal(name_at(rig, pid, 1, CODE), "none");
}

static void so_does_one_that_only_the_sample_shows(void **state)
{
	struct rig *rig = *state;

	assert_string_equal(name_at(rig, start_jit(rig), 1, CODE), "none");
}

static void evicted_names_are_read_again(void **state)
{
	struct rig *rig = *state;
	pid_t pid = start_jit(rig);

	assert_true(perf_map_runtime.evict(rig->shared, 1));
	assert_false(perf_map_runtime.evict(rig->shared, 1));
	assert_string_equal(name_at(rig, pid, 0, CODE), "first");
}

static const char *name_without_memory(struct rig *rig, pid_t pid)
{
	assert_int_equal(memory_budget_set((struct memory_limits){ 1, 1, 64 * MIB }), 0);

	const char *name = name_at(rig, pid, 0, CODE);
	assert_int_equal(memory_budget_set((struct memory_limits){ 0 }), 0);
	return name;
}

static void a_child_whose_map_is_unread_has_no_names(void **state)
{
	struct rig *rig = *state;
	pid_t parent = start_jit(rig), child = rig->pids[1];

	tell(rig, EVENT_FORK, child, parent);
	assert_string_equal(name_at(rig, parent, 0, CODE), "first");
	write_map(child, "1000 10 own\n");
	assert_string_equal(name_without_memory(rig, child), "none");
}

static void a_parents_unread_map_is_tried_again(void **state)
{
	struct rig *rig = *state;
	pid_t parent = start_jit(rig), child = rig->pids[1];

	usleep(FILE_TIME_STEP_US);
	tell(rig, EVENT_FORK, child, parent);
	assert_true(perf_map_runtime.evict(rig->shared, SIZE_MAX));
	assert_string_equal(name_without_memory(rig, child), "none");

	for (int i = 0; i < 1000 && strcmp(name_at(rig, child, 0, CODE), "none") == 0; i++)
		usleep(FILE_TIME_STEP_US);
	assert_string_equal(name_at(rig, child, 0, CODE), "first");
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_map_is_followed_as_it_grows),
		TEST(only_unclaimed_generated_code_is_named),
		TEST(a_child_has_its_parents_names_as_of_the_fork),
		TEST(an_exec_ends_the_names),
		TEST(so_does_one_that_only_the_sample_shows),
		TEST(evicted_names_are_read_again),
		TEST(a_child_whose_map_is_unread_has_no_names),
		TEST(a_parents_unread_map_is_tried_again),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

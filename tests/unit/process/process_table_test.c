/* The table and its lookahead among many processes. */
#include "process/process_table.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "process/unmap_watch.h"
#include "unit.h"

#define MADE_UP_PID 5000001 /* above the kernel's limit */
#define ODD_DEVICE 0xfff00
#define CHILD_COUNT 3

struct rig {
	struct file_store *store;
	struct lookahead *lookahead;
	struct process_table *table;
	struct event_list events;
	bool refuses_to_wait;
	struct event *held_back; /* as by a capture that polls: shown only when it is awaited */
};

static bool await(void *context, uint64_t time_ns)
{
	struct rig *rig = context;

	if (rig->held_back && !rig->refuses_to_wait)
		lookahead_see(rig->lookahead, TAKE(rig->held_back), false);
	return !rig->refuses_to_wait;
}

static void ignore_exit(void *context, const struct process *process, const struct event *exit)
{
}

static void ignore_retirement(void *context, struct process *process)
{
}

static int set_up(void **state)
{
	struct rig *rig = *state = xzalloc(sizeof(*rig));

	rig->store = file_store_new(MIB, (struct debug_folders){ 0 }, false);
	rig->lookahead =
		lookahead_new(rig->store, (struct event_source){ .context = rig, .await = await });
	rig->table = process_table_new(
		rig->store, rig->lookahead,
		(struct process_listener){ ignore_exit, ignore_retirement, NULL });
	return 0;
}

static int tear_down(void **state)
{
	struct rig *rig = *state;

	event_list_done(&rig->events);
	process_table_free(rig->table);
	lookahead_free(rig->lookahead);
	file_store_release(rig->store);
	free(rig);
	return 0;
}

static struct event *apply(struct rig *rig, struct event *event)
{
	vector_push(&rig->events, event);
	lookahead_see(rig->lookahead, event, false);
	process_table_apply(rig->table, event);
	return event;
}

static struct event *map(struct rig *rig, pid_t pid, uint64_t start, const char *path)
{
	struct mapping_event mapping = {
		.start = start, .end = start + 4096, .device = ODD_DEVICE, .path = path
	};

	return apply(rig, event_new_mapping(pid, clock_now_ns(), &mapping));
}

static struct event *new_sample(struct rig *rig, pid_t pid, enum user_stack user_stack)
{
	struct event *event = event_alloc(EVENT_SAMPLE, pid, clock_now_ns(), 0);

	event->sample = (struct sample){ .count = 1, .user_stack = user_stack };
	vector_push(&rig->events, event);
	return event;
}

static struct process *process_of(struct rig *rig, pid_t pid)
{
	return process_table_sample(rig->table, new_sample(rig, pid, USER_STACK_NONE));
}

static void a_remapping_is_seen_past_the_changes_of_other_processes(void **state)
{
	struct rig *rig = *state;
	const struct event *first = map(rig, MADE_UP_PID, 0x1000, "/first.so");
	const struct file_claim *claim = CONTAINER_OF(first->early_job, struct file_claim, job);

	for (pid_t other = 1; other <= 5000; other++)
		map(rig, MADE_UP_PID + other, 0x1000, "//anon");
	assert_int_equal(claim->remapped_ns, 0);

	const struct event *second = map(rig, MADE_UP_PID, 0x1000, "/second.so");
	assert_int_equal(claim->remapped_ns, second->time_ns);
}

static void urgency_is_judged_again_only_after_a_change(void **state)
{
	struct rig *rig = *state;

	map(rig, MADE_UP_PID, 0x1000, "//anon");
	struct process *process = process_of(rig, MADE_UP_PID);
	assert_false(unmap_watch_is_urgent(process));

	map(rig, MADE_UP_PID, 0x2000, "/mnt/plugin.so");
	assert_true(unmap_watch_is_urgent(process));

	/* Behind the table's back, to show that the mappings are not gone through again. */
	address_space_clear(&process->space);
	assert_true(unmap_watch_is_urgent(process));
}

static pid_t start_child(void)
{
	pid_t pid = fork();

	assert_true(pid >= 0);
	if (pid == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		pause();
		_exit(0);
	}
	return pid;
}

static void end_child(pid_t pid)
{
	kill(pid, SIGKILL);
	waitpid(pid, NULL, 0);
}

static void forgotten_processes_are_read_together_and_never_too_early(void **state)
{
	struct rig *rig = *state;
	struct event *samples[CHILD_COUNT];

	for (size_t i = 0; i < CHILD_COUNT; i++) {
		pid_t pid = start_child();

		process_of(rig, pid);
		samples[i] = new_sample(rig, pid, USER_STACK_WALKED);
	}
	process_table_read_ahead(rig->table, samples, CHILD_COUNT);
	for (size_t i = 0; i < CHILD_COUNT; i++) {
		struct snapshot *snapshot = process_of(rig, samples[i]->pid)->early_snapshot;

		assert_non_null(snapshot);
		assert_int_equal(job_wait(&snapshot->job), 0);
		end_child(samples[i]->pid);
	}

	for (size_t i = 1; i < CHILD_COUNT; i++) {
		const struct process *process = process_table_sample(rig->table, samples[i]);

		assert_non_null(address_space_find(process->space, (uintptr_t)start_child));
	}

	const struct event *later = new_sample(rig, samples[0]->pid, USER_STACK_WALKED);
	assert_null(process_table_sample(rig->table, later)->space);
}

static void preloading_waits_for_no_events(void **state)
{
	struct rig *rig = *state;
	pid_t pid = start_child();

	rig->refuses_to_wait = true;
	assert_true(process_table_preload(rig->table, pid));
	end_child(pid);
	assert_non_null(address_space_find(process_of(rig, pid)->space, (uintptr_t)start_child));
}

static void preloading_tells_of_a_process_without_mappings(void **state)
{
	struct rig *rig = *state;
	pid_t pid = start_child();

	end_child(pid);
	assert_false(process_table_preload(rig->table, pid));
}

static void a_snapshot_is_rewound_past_events_that_were_held_back(void **state)
{
	struct rig *rig = *state;
	pid_t pid = start_child();
	uint64_t code = (uintptr_t)start_child, sampled_ns = clock_now_ns();
	const struct mapping_event later = { .start = code, .end = code + 1, .path = "//anon" };
	struct snapshot *snapshot = snapshot_start(rig->store, pid);
	AUTO(job_release) struct job *job = &snapshot->job;

	rig->held_back = event_new_mapping(pid, sampled_ns + 1, &later);
	vector_push(&rig->events, rig->held_back);
	assert_int_equal(job_wait(job), 0);
	end_child(pid);
	rig->refuses_to_wait = true;
	assert_true(lookahead_rewind(rig->lookahead, snapshot, sampled_ns) > sampled_ns);
	rig->refuses_to_wait = false;
	assert_int_equal(lookahead_rewind(rig->lookahead, snapshot, sampled_ns), 0);
	assert_true(snapshot->regions.count > 1);
	vector_for_each(region, &snapshot->regions)
		assert_false(region->start <= code && code < region->end);
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_remapping_is_seen_past_the_changes_of_other_processes),
		TEST(urgency_is_judged_again_only_after_a_change),
		TEST(forgotten_processes_are_read_together_and_never_too_early),
		TEST(preloading_waits_for_no_events),
		TEST(preloading_tells_of_a_process_without_mappings),
		TEST(a_snapshot_is_rewound_past_events_that_were_held_back),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Fetches the stack of a thread of this program, which sleeps in a read. */
#include "pipeline/sleepers.h"

#include <pthread.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/io/small_file.h"
#include "base/threads/job.h"
#include "proc/procfs.h"
#include "unit.h"

#define MARK "a mark on the stack"
#define X86_64_SP 7

struct rig {
	struct sleepers sleepers;
	pthread_t thread;
	int pipe_ends[2];
	_Atomic(pid_t) tid;
	_Atomic(uintptr_t) mark_address;
	atomic_uint reads;
	struct event_list batch;
};

static void *sleep_in_reads(void *context)
{
	struct rig *rig = context;
	char mark[] = MARK, byte;

	rig->mark_address = (uintptr_t)mark;
	rig->tid = (pid_t)syscall(SYS_gettid);
	do
		rig->reads++;
	while (read(rig->pipe_ends[0], &byte, 1) > 0);
	rig->mark_address = 0;
	return NULL;
}

static uint64_t switch_count(pid_t tid)
{
	const char *key = "voluntary_ctxt_switches:";
	char path[64], text[16384];
	uint64_t count = 0;

	snprintf(path, sizeof(path), "/proc/self/task/%d/status", tid);
	small_file_read(path, text, sizeof(text));
	for (const char *at = text; (at = strstr(at, key)); at++)
		count += strtoull(at + strlen(key), NULL, 10);
	return count;
}

static void await_read(struct rig *rig, unsigned int number)
{
	while (rig->reads < number ||
	       !procfs_still_sleeps(getpid(), rig->tid, switch_count(rig->tid)))
		usleep(1000);
}

static void wake(struct rig *rig)
{
	unsigned int next = rig->reads + 1;

	assert_int_equal(write(rig->pipe_ends[1], "", 1), 1);
	await_read(rig, next);
}

static int set_up(void **state)
{
	struct rig *rig = *state = xzalloc(sizeof(*rig));

	rig->sleepers = (struct sleepers){ .script_files = script_files_new(event_source_none),
					   .stack_bytes = 64 * KIB };
	if (pipe(rig->pipe_ends) < 0 || pthread_create(&rig->thread, NULL, sleep_in_reads, rig))
		return -1;
	await_read(rig, 1);
	return 0;
}

static int tear_down(void **state)
{
	struct rig *rig = *state;

	close(rig->pipe_ends[1]);
	pthread_join(rig->thread, NULL);
	close(rig->pipe_ends[0]);
	event_list_done(&rig->batch);
	script_files_close(rig->sleepers.script_files);
	free(rig);
	return 0;
}

/* The ABI only says which register is sp, so any machine will do. */
static struct event *sweep(struct rig *rig)
{
	struct event *event = event_alloc(EVENT_SAMPLE, getpid(), clock_now_ns(), 0);

	event->sample = (struct sample){
		.count = 1,
		.tid = rig->tid,
		.user_stack = USER_STACK_COPIED,
		.abi = ABI_X86_64,
		.registers = { [X86_64_SP] = rig->mark_address & ~UINT64_C(15) },
		.wait = { .id = 1, .thread = 1, .is_swept = true },
		.sleeper = { .switch_count = switch_count(rig->tid),
			     .thread_pointer = rig->mark_address + 256 },
	};
	vector_push(&rig->batch, event);
	return event;
}

static void end_wait_at(struct rig *rig, uint64_t end_ns)
{
	struct event *event = event_alloc(EVENT_WAIT_REPORT, getpid(), end_ns, 0);

	event->wait_report = (struct wait_report){ .thread = 1, .ended_id = 1, .end_ns = end_ns };
	vector_push(&rig->batch, event);
}

static void copy_early(struct rig *rig, struct event *event)
{
	sleepers_see(&rig->sleepers, event);
	assert_int_equal(job_wait(event->early_job), 0);
}

static bool gets_mark(struct rig *rig, struct event *event)
{
	sleepers_complete(&rig->sleepers, event, &rig->batch);
	for (size_t i = 0; i < event->sample.piece_count; i++) {
		const struct stack_piece *piece = &event->sample.pieces[i];
		uint64_t offset = rig->mark_address - piece->address;

		if (offset < piece->size && piece->size - offset >= sizeof(MARK))
			return memcmp(piece->bytes + offset, MARK, sizeof(MARK)) == 0;
	}
	return false;
}

static void a_sleeper_is_copied_and_left_asleep(void **state)
{
	struct rig *rig = *state;
	struct event *event = sweep(rig);

	assert_true(sleepers_is_sleeper(event));
	assert_true(gets_mark(rig, event));
	assert_int_equal(switch_count(rig->tid), event->sample.sleeper.switch_count);
}

static void an_early_copy_outlasts_the_sleep(void **state)
{
	struct rig *rig = *state;
	struct event *event = sweep(rig);

	copy_early(rig, event);
	wake(rig);
	assert_true(gets_mark(rig, event));
}

static void a_thread_that_ran_meanwhile_gets_no_stack(void **state)
{
	struct rig *rig = *state;
	struct event *event = sweep(rig);

	end_wait_at(rig, clock_now_ns());
	wake(rig);
	copy_early(rig, event);
	assert_false(gets_mark(rig, event));
	assert_int_equal(event->sample.piece_count, 0);
}

static void the_end_of_the_wait_vouches_where_proc_does_not(void **state)
{
	struct rig *rig = *state;
	struct event *event = sweep(rig);

	event->sample.sleeper.switch_count--;
	copy_early(rig, event);
	assert_false(gets_mark(rig, event));
	end_wait_at(rig, clock_now_ns() + 1);
	assert_true(gets_mark(rig, event));
}

static void a_running_thread_does_not_sleep(void **state)
{
	assert_false(procfs_still_sleeps(getpid(), getpid(), switch_count(getpid())));
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_sleeper_is_copied_and_left_asleep),
		TEST(an_early_copy_outlasts_the_sleep),
		TEST(a_thread_that_ran_meanwhile_gets_no_stack),
		TEST(the_end_of_the_wait_vouches_where_proc_does_not),
		cmocka_unit_test(a_running_thread_does_not_sleep),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

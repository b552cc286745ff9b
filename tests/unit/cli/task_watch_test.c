#include "cli/task_watch.h"

#include <errno.h>
#include <semaphore.h>
#include <string.h>
#include <sys/wait.h>

#include "base/threads/thread.h"
#include "unit.h"

static sem_t started, may_end;

static void *tell_tid_and_wait(void *tid)
{
	*(pid_t *)tid = gettid();
	sem_post(&started);
	sem_wait(&may_end);
	return NULL;
}

static void assert_ends_soon(struct task_watch *watch)
{
	for (int tries = 0; tries < 2000 && !task_watch_all_ended(watch); tries++)
		usleep(5000);
	assert_true(task_watch_all_ended(watch));
	task_watch_done(watch);
}

static void a_process_has_ended_before_it_is_reaped(void **state)
{
	struct task_watch watch = { 0 };
	int ends[2];
	char byte;

	assert_int_equal(pipe(ends), 0);

	pid_t pid = fork();
	close(ends[pid == 0]);
	if (pid == 0)
		_exit((int)read(ends[0], &byte, 1));

	assert_false(task_watch_all_ended(&watch));
	assert_int_equal(task_watch_add_process(&watch, pid, NULL), 0);
	assert_false(task_watch_all_ended(&watch));
	close(ends[1]);
	assert_ends_soon(&watch);
	assert_int_equal(waitpid(pid, NULL, 0), pid);
}

static void a_thread_is_no_process(void **state)
{
	struct task_watch watch = { 0 };
	struct error err;
	pthread_t thread;
	pid_t tid = 0;

	sem_init(&started, 0, 0);
	sem_init(&may_end, 0, 0);
	assert_int_equal(thread_start(&thread, "watched", tell_tid_and_wait, &tid), 0);
	sem_wait(&started);
	assert_int_equal(task_watch_add_process(&watch, tid, &err), -EINVAL);
	assert_non_null(strstr(err.text, "use -t"));

	assert_int_equal(task_watch_add_thread(&watch, tid, NULL), 0);
	assert_false(task_watch_all_ended(&watch));
	sem_post(&may_end);
	pthread_join(thread, NULL);
	assert_ends_soon(&watch);
}

static void unknown_ids_are_refused(void **state)
{
	struct task_watch watch = { 0 };

	assert_int_equal(task_watch_add_process(&watch, INT32_MAX, NULL), -ESRCH);
	assert_int_equal(task_watch_add_thread(&watch, INT32_MAX, NULL), -ESRCH);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_process_has_ended_before_it_is_reaped),
		cmocka_unit_test(a_thread_is_no_process),
		cmocka_unit_test(unknown_ids_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

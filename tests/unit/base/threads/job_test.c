#include "base/threads/job.h"

#include <errno.h>
#include <semaphore.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "unit.h"

struct early_job {
	struct job job;
	sem_t *gate; /* to wait at, or NULL */
	atomic_int runs;
};

static sem_t destroyed;

static void run(struct job *job)
{
	struct early_job *early_job = CONTAINER_OF(job, struct early_job, job);

	early_job->runs++;
	if (early_job->gate)
		sem_wait(early_job->gate);
}

static void destroy(struct job *job)
{
	free(CONTAINER_OF(job, struct early_job, job));
	sem_post(&destroyed);
}

static struct early_job *errand_new(uint64_t domain, sem_t *gate)
{
	struct early_job *early_job = xzalloc(sizeof(*early_job));

	job_init(&early_job->job, domain, run, destroy);
	early_job->gate = gate;
	return early_job;
}

static void await_destruction(void)
{
	struct timespec until = clock_timespec(clock_now_ns() + 10 * NS_PER_S);

	assert_int_equal(sem_clockwait(&destroyed, CLOCK_MONOTONIC, &until), 0);
}

static void finish(struct early_job *early_job, int want_rc, int want_runs)
{
	assert_int_equal(job_wait(&early_job->job), want_rc);
	assert_int_equal(early_job->runs, want_runs);
	job_release(&early_job->job);
	await_destruction();
}

static void runs_once(void **state)
{
	struct early_job *early_job = errand_new(JOB_DOMAIN_NONE, NULL);

	job_start(&early_job->job);
	job_start(&early_job->job);
	assert_int_equal(job_wait(&early_job->job), 0);
	assert_false(job_cancel(&early_job->job));
	finish(early_job, 0, 1);
}

static void a_cancelled_job_never_runs(void **state)
{
	struct early_job *early_job = errand_new(JOB_DOMAIN_NONE, NULL);

	assert_true(job_cancel(&early_job->job));
	finish(early_job, -ETIMEDOUT, 0);
}

static void a_stall_holds_up_only_its_domain(void **state)
{
	static sem_t gate;
	struct early_job *stuck = errand_new(JOB_DOMAIN_DEVICE(1), &gate);

	sem_init(&gate, 0, 0);
	job_set_patience(500 * NS_PER_MS);
	assert_int_equal(job_wait(&stuck->job), -ETIMEDOUT);
	job_release(&stuck->job);
	job_set_patience(10 * NS_PER_S);

	finish(errand_new(JOB_DOMAIN_DEVICE(1), NULL), -ETIMEDOUT, 0);
	finish(errand_new(JOB_DOMAIN_DEVICE(2), NULL), 0, 1);

	sem_post(&gate);
	await_destruction();
	finish(errand_new(JOB_DOMAIN_DEVICE(1), NULL), 0, 1);
}

static size_t count_threads(void)
{
	struct stat tasks;

	assert_int_equal(stat("/proc/self/task", &tasks), 0);
	return tasks.st_nlink - 2;
}

static void threads_that_a_hold_up_has_added_end_again(void **state)
{
	static sem_t gate;
	struct early_job *held[6];
	const size_t usual = 3; /* this one, and two workers */

	sem_init(&gate, 0, 0);
	job_set_patience(10 * NS_PER_S);
	for (size_t i = 0; i < ARRAY_SIZE(held); i++) {
		held[i] = errand_new(JOB_DOMAIN_NONE, &gate);
		job_start(&held[i]->job);
		finish(errand_new(JOB_DOMAIN_NONE, NULL), 0, 1);
	}
	assert_true(count_threads() > ARRAY_SIZE(held));
	for (size_t i = 0; i < ARRAY_SIZE(held); i++)
		sem_post(&gate);
	for (size_t i = 0; i < ARRAY_SIZE(held); i++)
		finish(held[i], 0, 1);

	job_set_patience(NS_PER_MS);
	for (uint64_t end_ns = clock_now_ns() + 30 * NS_PER_S; count_threads() > usual;) {
		struct early_job *early_job = errand_new(JOB_DOMAIN_NONE, NULL);

		assert_true(clock_now_ns() < end_ns);
		job_start(&early_job->job);
		job_release(&early_job->job);
		await_destruction();
	}
	job_set_patience(10 * NS_PER_S);
	finish(errand_new(JOB_DOMAIN_NONE, NULL), 0, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(runs_once),
		cmocka_unit_test(a_cancelled_job_never_runs),
		cmocka_unit_test(a_stall_holds_up_only_its_domain),
		cmocka_unit_test(threads_that_a_hold_up_has_added_end_again),
	};

	sem_init(&destroyed, 0, 0);
	return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "base/threads/errand.h"

#include "base/clock.h"
#include "base/threads/thread.h"
#include "unit.h"

#define WORK_NS (200 * NS_PER_MS)

static void work(void *seen_ns)
{
	uint64_t start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);

	while (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) < start_ns + WORK_NS)
		*(uint64_t *)seen_ns = errand_other_cpu_ns();
}

static void *run(void *seen_ns)
{
	errand_run(work, seen_ns);
	return NULL;
}

static void only_other_work_counts(void **state)
{
	uint64_t start_ns = errand_other_cpu_ns(), seen_ns = 0;
	pthread_t thread;

	assert_int_equal(thread_start(&thread, "errand", run, &seen_ns), 0);
	pthread_join(thread, NULL);
	assert_in_range(seen_ns - start_ns, 0, WORK_NS / 2);
	assert_in_range(errand_other_cpu_ns() - start_ns, 0, WORK_NS / 2);
	work(&seen_ns);
	assert_true(seen_ns - start_ns > WORK_NS / 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_other_work_counts),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

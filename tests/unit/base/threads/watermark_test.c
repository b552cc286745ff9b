#include "base/threads/watermark.h"

#include "base/clock.h"
#include "base/threads/thread.h"
#include "unit.h"

static void *raise_step_by_step(void *mark)
{
	for (uint64_t level = 1; level <= 1000; level++)
		watermark_raise(mark, level);
	return NULL;
}

static void a_wait_ends_at_its_level_or_its_timeout(void **state)
{
	struct watermark mark;
	pthread_t thread;

	watermark_init(&mark);
	assert_false(watermark_await(&mark, 1, 0));
	assert_int_equal(thread_start(&thread, "raiser", raise_step_by_step, &mark), 0);
	assert_true(watermark_await(&mark, 1000, 60 * NS_PER_S));
	pthread_join(thread, NULL);
	assert_false(watermark_await(&mark, 1001, NS_PER_MS));
	watermark_raise(&mark, 5);
	assert_true(watermark_await(&mark, 1000, 0));
	watermark_done(&mark);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_wait_ends_at_its_level_or_its_timeout),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

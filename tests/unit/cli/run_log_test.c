#include "cli/run_log.h"

#include <string.h>

#include "base/log.h"
#include "unit.h"

static char *kept_line;

static bool keep_missing_line(bool is_error, const char *label, const char *text)
{
	if (strstr(text, "of the time is missing"))
		kept_line = xstrdup(text);
	return true;
}

/* NULL if nothing is said of it. */
static char *told_of(uint64_t taken, struct summary_time time)
{
	AUTO(profile_free) struct profile *profile = profile_new(SIZE_MAX);
	const struct summary summary = { .quantity = QUANTITY_WALL_TIME,
					 .samples = { .taken = taken, .written = taken },
					 .time = time };

	log_divert(keep_missing_line);
	run_log_end(&summary, profile);
	log_divert(NULL);
	return TAKE(kept_line);
}

static void assert_starts(char *line, const char *start)
{
	assert_non_null(line);
	assert_int_equal(strncmp(line, start, strlen(start)), 0);
	free(line);
}

static void lost_time_is_told_from_one_percent(void **state)
{
	struct summary_time time = { .on_cpu_us = 90,
				     .sleep_us = 500,
				     .io_wait_us = 300,
				     .runnable_us = 60,
				     .over_quota_us = 40,
				     .lost_us = 10 };

	assert_starts(told_of(1, time), "1.0% ");
	time.lost_us = 9;
	assert_null(told_of(1, time));
}

static void lost_time_is_told_even_if_no_stack_was_taken(void **state)
{
	assert_starts(told_of(0, (struct summary_time){ .lost_us = 10 }), "100.0% ");
}

static bool keep_last_line(bool is_error, const char *label, const char *text)
{
	free(kept_line);
	kept_line = xstrdup(text);
	return true;
}

static char *last_line_of(uint64_t samples)
{
	AUTO(profile_free) struct profile *profile = profile_new(SIZE_MAX);
	const struct summary summary = { .samples = { .taken = samples, .written = samples } };

	log_divert(keep_last_line);
	run_log_end(&summary, profile);
	log_divert(NULL);
	return TAKE(kept_line);
}

static void one_sample_is_singular(void **state)
{
	assert_starts(last_line_of(1), "no event: 1 sample in ");
	assert_starts(last_line_of(2), "no event: 2 samples in ");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lost_time_is_told_from_one_percent),
		cmocka_unit_test(lost_time_is_told_even_if_no_stack_was_taken),
		cmocka_unit_test(one_sample_is_singular),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

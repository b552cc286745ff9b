#include "agent/push/series.h"

#include "agent/push/part.h"
#include "profile/heap.h"
#include "unit.h"

static void a_heap_is_named_as_the_stores_know_it(void **state)
{
	struct profile_info info = { .event = "heap",
				     .spaced = { .type = "space", .unit = "bytes" },
				     .spacing = 4096 };
	AUTO(profile_free) struct profile *whole = profile_new(SIZE_MAX);

	heap_describe(&info);
	profile_set_info(whole, &info);

	AUTO(profile_free)
	struct profile *part = push_part_new(whole, &(struct grouping){ 0 }, NULL, 0, false);
	struct push_series series =
		push_series_of(part, &(struct push_service){ .profile = whole });

	assert_string_equal(series.labels.items[0].name, "__name__");
	assert_string_equal(series.labels.items[0].value, "memory");
	assert_int_equal(profile_info(part)->period, 0);
	auto_push_series_done(&series);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(
		a_heap_is_named_as_the_stores_know_it) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "recorder/slice.h"

#include "unit.h"

static void a_wait_without_room_keeps_its_kind_and_counts_once(void **state)
{
	struct slice sum = { 0 },
		     next = { profile_new(SIZE_MAX), .account = { .written = 9, .complete = 9 } };
	uint32_t ids[] = {
		profile_intern_frame(next.profile,
				     (struct frame){ .name = "nap", .kind = FRAME_NATIVE }),
		profile_marker(next.profile, MARKER_IO_WAIT),
	};

	profile_set_info(next.profile,
			 &(struct profile_info){ .counted = column_of(QUANTITY_WALL_TIME) });
	profile_add(next.profile, &(struct frame_ids){ ids, 2, 2 }, 5000);
	slice_append(&sum, &next, 0);

	struct stack stack = profile_stack(sum.profile, 0);
	assert_int_equal(stack.depth, 2);
	assert_string_equal(profile_frame(sum.profile, frame_path_at(stack.frames, 0)).name,
			    "[truncated]");
	assert_string_equal(profile_frame(sum.profile, frame_path_at(stack.frames, 1)).name,
			    "[io-wait]");
	assert_int_equal(stack.count, 5000);
	assert_int_equal(sum.account.truncated[TRUNCATION_MEMORY_LIMIT], 1);
	slice_done(&sum);
	slice_done(&next);
}

static void append(struct slice *sum, const char *type, uint64_t period, uint64_t count)
{
	struct slice next = { .profile = profile_new(SIZE_MAX) };
	uint32_t id = profile_marker(next.profile, MARKER_UNKNOWN);

	profile_set_info(next.profile,
			 &(struct profile_info){ .weighed = { .type = type, .unit = "unit" },
						 .period = period });
	profile_add(next.profile, &(struct frame_ids){ &id, 1, 1 }, count);
	slice_append(sum, &next, SIZE_MAX);
	slice_done(&next);
}

static void slices_of_different_rates_keep_their_total(void **state)
{
	struct slice sum = { 0 };

	append(&sum, "cpu", 1000, 30);
	append(&sum, "cpu", 5000, 10);
	assert_int_equal(40 * profile_info(sum.profile)->period, 30 * 1000 + 10 * 5000);
	append(&sum, "cycles", 2000, 1);
	assert_int_equal(profile_info(sum.profile)->period, 0);
	slice_done(&sum);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_wait_without_room_keeps_its_kind_and_counts_once),
		cmocka_unit_test(slices_of_different_rates_keep_their_total),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

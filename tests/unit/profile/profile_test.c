#include "profile/profile.h"

#include <string.h>

#include "base/memory_budget.h"
#include "unit.h"

static uint32_t intern(struct profile *profile, const char *name, enum frame_kind kind)
{
	return profile_intern_frame(profile, (struct frame){ .name = name, .kind = kind });
}

static void frames_differ_by_name_and_kind(void **state)
{
	AUTO(profile_free) struct profile *profile = profile_new(MIB);
	uint32_t user = intern(profile, "read", FRAME_NATIVE);
	uint32_t kernel = intern(profile, "read", FRAME_KERNEL);

	assert_int_not_equal(user, kernel);
	assert_int_equal(intern(profile, "read", FRAME_NATIVE), user);
	assert_string_equal(profile_frame(profile, kernel).name, "read");
	assert_int_equal(profile_frame(profile, kernel).kind, FRAME_KERNEL);
	assert_true(profile_frame(profile, profile_marker(profile, MARKER_UNKNOWN)).unnamed);
	assert_false(profile_frame(profile, profile_marker(profile, MARKER_EXEC)).unnamed);
}

static void equal_stacks_add_up(void **state)
{
	AUTO(profile_free) struct profile *profile = profile_new(MIB);
	uint32_t ids[] = { intern(profile, "a", FRAME_ROOT), intern(profile, "b", FRAME_NATIVE) };

	profile_add(profile, &(struct frame_ids){ .items = ids, .count = 2 }, 3);
	profile_add(profile, &(struct frame_ids){ .items = ids, .count = 1 }, 1);
	profile_add(profile, &(struct frame_ids){ .items = ids, .count = 2 }, 4);
	assert_int_equal(profile_stack_count(profile), 2);
	assert_int_equal(profile_stack(profile, 0).count, 7);
	assert_int_equal(profile_stack(profile, 0).depth, 2);
	for (size_t i = 0; i < ARRAY_SIZE(ids); i++)
		assert_int_equal(frame_path_at(profile_stack(profile, 0).frames, i), ids[i]);
}

static void a_long_name_shows_that_it_was_cut(void **state)
{
	AUTO(profile_free) struct profile *profile = profile_new(MIB);
	AUTO(free) char *name = xasprintf("%0*d", PROFILE_MAX_NAME_BYTES + 1, 0);
	const char *kept = profile_frame(profile, intern(profile, name, FRAME_NATIVE)).name;

	assert_string_equal(kept + PROFILE_MAX_NAME_BYTES - 4, "0...");
	assert_string_equal(profile_frame(profile, intern(profile, name + 1, FRAME_NATIVE)).name,
			    name + 1);
}

static void is_full_before_its_reserve_is_used(void **state)
{
	AUTO(profile_free) struct profile *profile = profile_new(MIB);
	uint32_t ids[256] = { 0 };

	for (; !profile_is_full(profile); ids[0]++)
		profile_add(profile, &(struct frame_ids){ .items = ids, .count = 256 }, 1);
	assert_in_range(ids[0] * sizeof(ids), MIB / 2, MIB);
	assert_false(profile_has_used_reserve(profile));
}

/* The stacks take 24 MB, and a tree of them would have 6 million nodes. */
static void room_for_copies_is_held_only_for_a_writer_that_makes_them(void **state)
{
	AUTO(profile_free) struct profile *profile = profile_new(PROFILE_DEFAULT_MAX_BYTES);
	uint32_t ids[300] = { 0 };
	struct frame_ids stack = { .items = ids, .count = ARRAY_SIZE(ids) };

	memory_budget_set((struct memory_limits){ SIZE_MAX, SIZE_MAX, 100 * MIB });
	for (; ids[0] < 20000; ids[0]++)
		profile_add(profile, &stack, 1);
	assert_false(profile_is_full(profile));

	profile_expect_buffered_writer();
	profile_add(profile, &stack, 1);
	assert_true(profile_is_full(profile));
	memory_budget_set((struct memory_limits){ 0 });
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(frames_differ_by_name_and_kind),
		cmocka_unit_test(equal_stacks_add_up),
		cmocka_unit_test(a_long_name_shows_that_it_was_cut),
		cmocka_unit_test(is_full_before_its_reserve_is_used),
		cmocka_unit_test(room_for_copies_is_held_only_for_a_writer_that_makes_them),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "format/view/function_totals.h"

#include "unit.h"

static void add(struct profile *profile, const struct frame *frames, size_t depth, uint64_t count)
{
	struct frame_ids stack = { 0 };

	for (size_t i = 0; i < depth; i++)
		vector_push(&stack, profile_intern_frame(profile, frames[i]));
	profile_add(profile, &stack, count);
	vector_done(&stack);
}

static void lines_of_a_function_count_as_one(void **state)
{
	AUTO(profile_free) struct profile *profile = profile_new(PROFILE_DEFAULT_MAX_BYTES);
	const struct frame frames[] = {
		{ .name = "cart::sum", .kind = FRAME_NATIVE, .file = "/src/cart.cc", .line = 3 },
		{ .name = "cart::sum", .kind = FRAME_NATIVE, .file = "/src/cart.cc", .line = 40 },
		{ .name = "cart::add", .kind = FRAME_INLINED, .line = 7 },
	};
	struct function_totals totals;

	add(profile, frames, 1, 1);
	add(profile, frames, 2, 10);
	add(profile, frames, 3, 100);
	function_totals_init(&totals, profile);
	function_totals_sort(&totals, BY_TOTAL);

	assert_int_equal(totals.sum, 111);
	assert_int_equal(totals.functions.count, 2);
	assert_string_equal(totals.functions.items[0].name, "cart::sum (cart.cc)");
	assert_int_equal(totals.functions.items[0].tally.self, 11);
	assert_int_equal(totals.functions.items[0].tally.total, 111);
	assert_string_equal(totals.functions.items[1].name, "cart::add_[i]");
	function_totals_done(&totals);
}

static void an_empty_profile_has_no_functions(void **state)
{
	AUTO(profile_free) struct profile *profile = profile_new(PROFILE_DEFAULT_MAX_BYTES);
	struct function_totals totals;

	function_totals_init(&totals, profile);
	function_totals_sort(&totals, BY_SELF);
	assert_int_equal(totals.functions.count, 0);
	function_totals_done(&totals);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lines_of_a_function_count_as_one),
		cmocka_unit_test(an_empty_profile_has_no_functions),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

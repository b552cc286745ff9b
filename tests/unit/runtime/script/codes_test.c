#include "runtime/script/codes.h"

#include "runtime/cpython/cpython.h"
#include "unit.h"

#define ASCII(literal)                   \
	{                                \
		BYTES(literal), 1, false \
	}

struct forgotten {
	size_t count;
	uint64_t last_key;
};

static void note_forgotten(void *context, uint64_t key)
{
	struct forgotten *forgotten = context;

	*forgotten = (struct forgotten){ forgotten->count + 1, key };
}

static struct event_source source_of(struct forgotten *forgotten)
{
	return (struct event_source){ .context = forgotten, .forget_script_code = note_forgotten };
}

static void learn(struct script_codes *codes, struct script_code code)
{
	script_codes_learn(codes, cpython_runtime.script,
			   &(struct script_stack){ .codes = &code, .code_count = 1 });
}

static struct script_source find(struct script_codes *codes, uint64_t key, int32_t position)
{
	return script_codes_find(codes,
				 &(struct script_frame){ .code_key = key, .position = position });
}

static void gives_names_and_lines(void **state)
{
	struct script_codes *codes = script_codes_new(event_source_none, MIB);

	learn(codes, (struct script_code){ .key = 1,
					   .name = { BYTES("Cart.to"), 1, true },
					   .file = { BYTES("p/shop.py"), 1, true },
					   .first_line = 10,
					   .version = 10,
					   .lines = ASCII("\x02\x01\x02\x04") });
	assert_string_equal(find(codes, 1, 0).name, "Cart.to...");
	assert_string_equal(find(codes, 1, 0).file, "...p/shop.py");
	assert_int_equal(find(codes, 1, 0).line, 11);
	assert_int_equal(find(codes, 1, 2).line, 15);
	assert_int_equal(find(codes, 1, -2).line, 10);
	assert_null(find(codes, 2, 0).name);

	learn(codes, (struct script_code){ .key = 2, .file = ASCII("a.py") });
	assert_null(find(codes, 2, 0).name);
	script_codes_free(codes);
}

static void asks_for_a_missing_code_once_a_batch(void **state)
{
	struct forgotten forgotten = { 0 };
	struct script_codes *codes = script_codes_new(source_of(&forgotten), MIB);

	find(codes, 7, 0);
	find(codes, 7, 0);
	find(codes, 0, 0);
	assert_int_equal(forgotten.count, 1);
	assert_int_equal(forgotten.last_key, 7);
	script_codes_begin_batch(codes);
	find(codes, 7, 0);
	assert_int_equal(forgotten.count, 2);
	script_codes_free(codes);
}

static void keeps_hot_code_and_tells_of_what_goes(void **state)
{
	const size_t count = 5000;
	struct forgotten forgotten = { 0 };
	struct script_codes *codes = script_codes_new(source_of(&forgotten), 16 * KIB);

	for (uint64_t key = 1; key <= count; key++) {
		learn(codes, (struct script_code){ .key = key, .name = ASCII("f") });
		assert_non_null(find(codes, 1, 0).name);
	}
	assert_in_range(forgotten.count, count - 16 * KIB / 100, count - 2);
	assert_true(script_codes_evict(codes, SIZE_MAX));
	assert_int_equal(forgotten.count, count);
	assert_false(script_codes_evict(codes, SIZE_MAX));
	script_codes_free(codes);
}

static void a_code_that_outlives_its_neighbours_keeps_its_names_and_lines(void **state)
{
	struct script_codes *codes = script_codes_new(event_source_none, 16 * KIB);

	learn(codes, (struct script_code){ .key = 1,
					   .name = ASCII("Cart.total"),
					   .file = ASCII("shop.py"),
					   .first_line = 10,
					   .version = 10,
					   .lines = ASCII("\x02\x01\x02\x04") });
	for (uint64_t key = 2; key <= 5000; key++) {
		learn(codes, (struct script_code){ .key = key, .name = ASCII("f") });

		struct script_source source = find(codes, 1, key % 2 ? 2 : 0);
		assert_string_equal(source.name, "Cart.total");
		assert_string_equal(source.file, "shop.py");
		assert_int_equal(source.line, key % 2 ? 15 : 11);
	}
	assert_null(find(codes, 2, 0).name);
	script_codes_free(codes);
}

static void makes_room_although_all_code_is_hot(void **state)
{
	struct script_codes *codes = script_codes_new(event_source_none, 16 * KIB);

	for (uint64_t newest = 1; newest <= 1000; newest++) {
		size_t known = 0;

		learn(codes, (struct script_code){ .key = newest, .name = ASCII("f") });
		assert_non_null(find(codes, newest, 0).name);
		for (uint64_t key = 1; key <= newest; key++)
			known += find(codes, key, 0).name != NULL;
		assert_in_range(known, MIN(newest, 16 * KIB / 400), 16 * KIB / 100);
	}
	script_codes_free(codes);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(gives_names_and_lines),
		cmocka_unit_test(asks_for_a_missing_code_once_a_batch),
		cmocka_unit_test(keeps_hot_code_and_tells_of_what_goes),
		cmocka_unit_test(a_code_that_outlives_its_neighbours_keeps_its_names_and_lines),
		cmocka_unit_test(makes_room_although_all_code_is_hot),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

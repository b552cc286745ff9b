#include "runtime/cpython/codes.h"

#include <stdlib.h>

#include "base/cleanup.h"
#include "runtime/cpython/text.h"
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

static void learn(struct python_codes *codes, struct python_code code)
{
	python_codes_learn(codes, &(struct python_stack){ .codes = &code, .code_count = 1 });
}

static struct python_place find(struct python_codes *codes, uint64_t key, int32_t instruction)
{
	return python_codes_find(
		codes, &(struct python_frame){ .code_key = key, .instruction = instruction });
}

static void each_width_becomes_utf8(void **state)
{
	static const struct {
		struct python_string string;
		const char *want;
	} cases[] = {
		{ { BYTES("caf\xe9"), 1, false }, "café" },
		{ { BYTES("\x08\x54\x08\x8a_\0"), 2, false }, "合計_" },
		{ { BYTES("\x00\x00\x02\x00\xe9\0\0\0"), 4, false }, "𠀀é" },
		{ { BYTES("\xc3\xdc\xa9\xdc"), 2, false }, "é" }, /* a path read as ASCII */
		{ { BYTES("\x00\xd8\0\0"), 2, false }, "\ufffd\ufffd" },
		{ { BYTES("\0\0\x11\0x"), 4, false }, "\ufffd" },
		{ { BYTES("abc"), 3, false }, "" },
		{ { NULL, 0, 0, false }, "" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO(free) char *text = python_text_to_utf8(cases[i].string);

		assert_string_equal(text, cases[i].want);
	}
}

static void gives_names_and_lines(void **state)
{
	struct python_codes *codes = python_codes_new((struct python_forgetter){ 0 }, MIB);

	learn(codes, (struct python_code){ .key = 1,
					   .name = { BYTES("Cart.to"), 1, true },
					   .filename = { BYTES("p/shop.py"), 1, true },
					   .first_line = 10,
					   .minor_version = 10,
					   .line_table = (const uint8_t *)"\x02\x01\x02\x04",
					   .line_table_size = 4 });
	assert_string_equal(find(codes, 1, 0).name, "Cart.to...");
	assert_string_equal(find(codes, 1, 0).file, "...p/shop.py");
	assert_int_equal(find(codes, 1, 0).line, 11);
	assert_int_equal(find(codes, 1, 2).line, 15);
	assert_int_equal(find(codes, 1, -2).line, 10);
	assert_null(find(codes, 2, 0).name);

	learn(codes, (struct python_code){ .key = 2, .filename = ASCII("a.py") });
	assert_null(find(codes, 2, 0).name);
	python_codes_free(codes);
}

static void asks_for_a_missing_code_once_a_batch(void **state)
{
	struct forgotten forgotten = { 0 };
	struct python_codes *codes =
		python_codes_new((struct python_forgetter){ note_forgotten, &forgotten }, MIB);

	find(codes, 7, 0);
	find(codes, 7, 0);
	find(codes, 0, 0);
	assert_int_equal(forgotten.count, 1);
	assert_int_equal(forgotten.last_key, 7);
	python_codes_begin_batch(codes);
	find(codes, 7, 0);
	assert_int_equal(forgotten.count, 2);
	python_codes_free(codes);
}

static void keeps_hot_code_and_tells_of_what_goes(void **state)
{
	const size_t count = 5000;
	struct forgotten forgotten = { 0 };
	struct python_codes *codes =
		python_codes_new((struct python_forgetter){ note_forgotten, &forgotten }, 16 * KIB);

	for (uint64_t key = 1; key <= count; key++) {
		learn(codes, (struct python_code){ .key = key, .name = ASCII("f") });
		assert_non_null(find(codes, 1, 0).name);
	}
	assert_in_range(forgotten.count, count - 16 * KIB / 100, count - 2);
	assert_true(python_codes_evict(codes, SIZE_MAX));
	assert_int_equal(forgotten.count, count);
	assert_false(python_codes_evict(codes, SIZE_MAX));
	python_codes_free(codes);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_width_becomes_utf8),
		cmocka_unit_test(gives_names_and_lines),
		cmocka_unit_test(asks_for_a_missing_code_once_a_batch),
		cmocka_unit_test(keeps_hot_code_and_tells_of_what_goes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "runtime/cpython/text.h"

#include <stdlib.h>

#include "base/cleanup.h"
#include "unit.h"

static void each_width_becomes_utf8(void **state)
{
	static const struct {
		struct script_string string;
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

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(each_width_becomes_utf8) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}

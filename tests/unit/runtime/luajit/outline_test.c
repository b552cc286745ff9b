#include "runtime/luajit/outline.h"

#include <string.h>

#include "unit.h"

static void a_definition_counts_only_if_it_agrees(void **state)
{
	static const struct {
		const char *text;
		uint32_t first_line, last_line;
		const char *parameters[3], *want;
	} cases[] = {
		{ "function total(a, b)\nend", 1, 2, { "a", "b" }, "total" },
		{ "\tlocal function total (a, ...) end", 1, 1, { "a" }, "total" },
		{ "function shop.Cart:total(a)\nend", 1, 2, { "self", "a" }, "shop.Cart:total" },
		{ "local total = function() end", 1, 1, { NULL }, "total" },
		{ "M.total=function(a,\n  b)\nend", 1, 3, { "a", "b" }, "M.total" },
		{ "function total() -- a function\nend", 1, 2, { NULL }, "total" },
		{ "\r\n\n\r\r\rfunction total()\r\nend", 5, 6, { NULL }, "total" },
		{ "function total(b, a)\nend", 1, 2, { "a", "b" }, "none" },
		{ "function total(a)\n\nend", 1, 2, { "a" }, "none" },
		{ "function total(a)\nsend()", 1, 2, { "a" }, "none" },
		{ "function total() return function() end end", 1, 1, { NULL }, "none" },
		{ "function total() f('--', function() end) end", 1, 1, { NULL }, "none" },
		{ "a, total = function() end", 1, 1, { NULL }, "none" },
		{ "total = wrap(function() end)", 1, 1, { NULL }, "none" },
		{ "function(a) end", 1, 1, { "a" }, "none" },
		{ "-- function total()\nend", 1, 2, { NULL }, "none" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct lua_outline *outline =
			lua_outline_new(cursor_over(cases[i].text, strlen(cases[i].text)));
		struct lua_signature signature = { cases[i].first_line, cases[i].last_line, 0 };

		for (const char *const *name = cases[i].parameters; *name; name++)
			signature.parameters =
				lua_hash_parameter(signature.parameters, *name, strlen(*name));
		assert_string_equal(lua_outline_find(outline, signature) ?: "none", cases[i].want);
		lua_outline_free(outline);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(
		a_definition_counts_only_if_it_agrees) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}

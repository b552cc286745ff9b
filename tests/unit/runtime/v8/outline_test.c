#include "runtime/v8/outline.h"

#include <string.h>

#include "unit.h"

/* The class that the function `it` is to get, or "" for none. */
static const struct outline_case {
	const char *name, *source, *want;
} cases[] = {
	{ "a method", "class A { it() {} }", "A" },
	{ "after others", "class A { x = 1; f(a = g()) { if (a) {} } static async *it() {} }",
	  "A" },
	{ "a derived class", "class A extends mix(B, { f() {} }) { it() {} }", "A" },
	{ "an assigned class", "const A = class extends B { it() {} }", "A" },
	{ "a class without a name", "f(class { it() {} })", "" },
	{ "a nested class", "class A { f() { return class B { it() {} } } }", "B" },
	{ "an object in a method", "class A { f() { return { it() {} } } }", "" },
	{ "after the class", "class A { f() {} } function it() {}", "" },
	{ "a property called class", "x = { class: 1, y: { it() {} } }", "" },
	{ "a member called class", "if (x.class) { function it() {} }", "" },
	{ "braces in strings", "class A { f() { '}'; \"\\\"}\" } it() {} }", "A" },
	{ "in templates", "class A { f() { `}${ { a: `}` } }}` } it() {} }", "A" },
	{ "in comments", "class A { /* } */ // }\n it() {} }", "A" },
	{ "in regular expressions", "class A { f() { return /[/}]\\/}/ } it() {} }", "A" },
	{ "a division", "class A { f() { return (a) / b } it() { c / d } }", "A" },
	{ "a division after ++", "class A { n = i++ / 2 }\nfunction it() {}", "" },
	{ "after a property", "class A { f(o) { return o.in / 2 }\n it() {} }", "A" },
	{ "a pattern after a condition", "class A { f(s) { if (g(s)) /{/.test(s) } it() {} }",
	  "A" },
	{ "a spread class", "f(...class A { it() {} })", "A" },
	{ "a first line for the shell", "#!/bin/{\nclass A { it() {} }", "A" },
	{ "a continued line", "class A { f() { 'a\\\r\n}' } it() {} }", "A" },
	{ "a mistake that shows in its line", "class A { n = {} / 2 }\nfunction it() {} }", "" },
	{ "one that shows at the end", "class A { n = {} / 2 } 1 / 2; function it() {}", "" },
	{ "class in a comment", "// class A\n{ function it() {} }", "" },
};

static void tells_the_class_of_a_method(void **state)
{
	for (const struct outline_case *row = cases; row < cases + ARRAY_SIZE(cases); row++) {
		struct outline outline = { 0 };
		const char *got = "";

		for (const char *at = row->source; *at; at++)
			outline_add(&outline, &(uint16_t){ (uint8_t)*at }, 1);
		outline_end(&outline);
		vector_for_each(method, &outline.methods) {
			if (method->position == strstr(row->source, "it(") + 2 - row->source)
				got = outline.class_names.items + method->class_name;
		}
		if (strcmp(got, row->want) != 0)
			fail_msg("%s: '%s'", row->name, got);
		outline_done(&outline);
	}
}

static void counts_lines_as_v8_does(void **state)
{
	static const uint16_t source[] = u"a\nb\r\nc\u2028d\re";
	struct outline outline = { 0 };

	outline_add(&outline, source, ARRAY_SIZE(source) - 1);
	assert_int_equal(outline.line_starts.count, 4);
	assert_memory_equal(outline.line_starts.items, ((uint32_t[]){ 2, 5, 7, 9 }), 16);
	outline_done(&outline);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(tells_the_class_of_a_method),
					    cmocka_unit_test(counts_lines_as_v8_does) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}

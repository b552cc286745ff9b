#include "proc/maps.h"

#include <sys/sysmacros.h>

#include "unit.h"

static const struct {
	const char *name, *line, *path;
} cases[] = {
	{ "plain", "1000-3000 r-xp 00002000 103:03 42      /bin/a", "/bin/a" },
	{ "spaces", "1000-3000 r-xp 00002000 103:03 42  /a b/c  d ", "/a b/c  d " },
	{ "no path", "1000-3000 rwxp 00002000 103:03 42 ", "" },
	{ "not executable", "1000-3000 rw-p 00002000 103:03 42 /a", NULL },
	{ "backwards", "3000-1000 r-xp 00002000 103:03 42 /a", NULL },
	{ "negative", "1000--3000 r-xp 00002000 103:03 42 /a", NULL },
	{ "cut short", "1000-3000 r-", NULL },
	{ "empty", "", NULL },
};

static void parses_executable_lines(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct mapping_event mapping;
		bool is_code;
		bool is_executable = maps_parse_line(cases[i].line, &mapping, &is_code) && is_code;

		if (is_executable != (cases[i].path != NULL))
			fail_msg("%s", cases[i].name);
		if (!cases[i].path)
			continue;
		assert_string_equal(mapping.path, cases[i].path);
		assert_int_equal(mapping.start, 0x1000);
		assert_int_equal(mapping.end, 0x3000);
		assert_int_equal(mapping.file_offset, 0x2000);
		assert_int_equal(mapping.device, makedev(0x103, 3));
		assert_int_equal(mapping.inode, 42);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(parses_executable_lines) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}

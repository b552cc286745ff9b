#include "uprobe/file_search.h"

#include "unit.h"

static const struct {
	const char *wanted, *path;
	bool matches;
} cases[] = {
	{ "libc", "/lib/libc.so.6", true },
	{ "libc", "/lib/libc-2.31.so", true },
	{ "libc", "libc.musl-x86_64.so.1", true },
	{ "libc.so", "/lib/libc.so.6", true },
	{ "libc.so.6", "/lib/libc.so.6 (deleted)", true },
	{ "libc", "/lib/libc-client.so", false },
	{ "libc", "/lib/libcrypto.so.3", false },
	{ "libc", "/libc/libm.so.6", false },
	{ "server", "/opt/server", true },
	{ "server", "/opt/server.old", false },
	{ "/lib/libz.so.1", "/lib/libz.so.1", true },
	{ "/lib/libz.so", "/lib/libz.so.1", false },
};

static void matches_what_people_mean(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		if (file_search_matches(cases[i].wanted, cases[i].path) != cases[i].matches)
			fail_msg("%s in %s", cases[i].wanted, cases[i].path);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(matches_what_people_mean) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}

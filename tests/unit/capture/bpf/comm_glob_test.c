#include "capture/bpf/comm_glob.h"

#include <fnmatch.h>
#include <string.h>

#include "unit.h"

static bool matches(const char *const *globs, size_t count, const char *name)
{
	struct glob_set set;

	assert_int_equal(comm_glob_compile(globs, count, &set, NULL), 0);
	return comm_glob_matches(&set, name);
}

static void append_random(char *text, const char *const *parts, size_t count, uint64_t *seed)
{
	for (uint64_t left = next_random(seed) % 6; left > 0; left--)
		text = stpcpy(text, parts[next_random(seed) % count]);
}

static void agrees_with_fnmatch(void **state)
{
	static const char *const tokens[] = { "a", "b", "*", "?", "[ab]", "[!a]", "[a-c]", "\\*" };
	static const char *const letters[] = { "a", "b", "c", "*" };
	uint64_t seed = 1;

	for (int round = 0; round < 20000; round++) {
		char first[64] = "", second[64] = "", name[16] = "";

		append_random(first, tokens, ARRAY_SIZE(tokens), &seed);
		append_random(second, tokens, ARRAY_SIZE(tokens), &seed);
		append_random(name, letters, ARRAY_SIZE(letters), &seed);
		bool want = fnmatch(first, name, 0) == 0 || fnmatch(second, name, 0) == 0;
		if (matches((const char *[]){ first, second }, 2, name) != want)
			fail_msg("'%s' or '%s' on '%s'", first, second, name);
	}
}

static void a_long_name_matches_what_the_kernel_keeps(void **state)
{
	const char *glob = "kube-controller-manager";

	assert_true(matches(&glob, 1, "kube-controller"));
	assert_false(matches(&glob, 1, "kube-control"));
}

static void too_many_patterns_are_refused(void **state)
{
	const char *name = "fifteen-letters";
	const char *globs[] = { name, name, name, name, name };
	struct glob_set set;
	struct error err;

	assert_true(matches(globs, 4, name));
	assert_true(comm_glob_compile(globs, 5, &set, &err) < 0);
	assert_int_equal(err.class, ERROR_USAGE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(agrees_with_fnmatch),
		cmocka_unit_test(a_long_name_matches_what_the_kernel_keeps),
		cmocka_unit_test(too_many_patterns_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

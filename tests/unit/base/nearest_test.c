#include "base/nearest.h"

#include <string.h>

#include "unit.h"

static const char *const names[] = { "sync",  "fsync",	  "fdatasync", "fsync",	   "read",
				     "readv", "readlink", "pread64",   "readahead" };

static const struct {
	const char *name, *wanted, *text;
} cases[] = {
	{ "a swap is one edit, and no name comes twice", "fsnyc",
	  "no; the nearest are fsync, sync" },
	{ "a part of a name", "datas", "no; the nearest is fdatasync" },
	{ "only the nearest four", "rea", "no; the nearest are read, readv, pread64, readlink" },
	{ "nothing is near", "connect", "no" },
};

static void names_the_nearest(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct nearest nearest = { .wanted = cases[i].wanted };
		struct error err = { .text = "no" };

		for (size_t j = 0; j < ARRAY_SIZE(names); j++)
			nearest_consider(&nearest, names[j]);
		nearest_advise(&nearest, &err, -1);
		if (strcmp(err.text, cases[i].text) != 0)
			fail_msg("%s: %s", cases[i].name, err.text);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(names_the_nearest) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "profile/culprits.h"

#include <stdio.h>

#include "unit.h"

static void finds_the_heavy_program_among_many(void **state)
{
	struct culprits culprits = { 0 };

	assert_null(culprits_worst(&culprits));
	for (int i = 0; i < 300; i++) {
		char comm[16];

		snprintf(comm, sizeof(comm), "other%hd", (short)i);
		culprits_add(&culprits, comm, 1, "elsewhere", 1);
		if (i % 2)
			culprits_add(&culprits, "encoder", i, i % 3 ? "kernel" : comm, 1);
	}
	assert_string_equal(culprits_worst(&culprits)->comm, "encoder");
	assert_string_equal(culprits_worst(&culprits)->frame, "kernel");
	assert_int_equal(culprits_worst(&culprits)->pid, 299);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(finds_the_heavy_program_among_many) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "base/own_memory.h"

#include "base/macros.h"
#include "scratch.h"

static const char constants[16 * MIB] = { [8 * MIB] = 7 };

static int read_constants(void)
{
	int sum = 0;

	for (size_t at = 0; at < sizeof(constants); at += 4 * KIB)
		sum += *(const volatile char *)&constants[at];
	return sum;
}

static void constants_are_shed_and_come_again(void **state)
{
	assert_int_equal(read_constants(), 7);

	size_t before = own_memory_resident_bytes();
	own_memory_shed();
	assert_true(own_memory_resident_bytes() < before - 8 * MIB);
	assert_int_equal(read_constants(), 7);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(constants_are_shed_and_come_again) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}

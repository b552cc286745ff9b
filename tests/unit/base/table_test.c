#include "base/table.h"

#include "unit.h"

#define KEYS 300

static void agrees_with_an_array(void **state)
{
	struct table table = TABLE_OF(uint32_t, uint64_t);
	uint64_t model[KEYS] = { 0 }, seed = 1;

	for (int step = 0; step < 100000; step++) {
		uint32_t key = next_random(&seed) % KEYS;
		const uint64_t *found = table_find(&table, &key);
		bool added;

		assert_int_equal(found ? *found : 0, model[key]);
		if (next_random(&seed) % 3 == 0) {
			assert_int_equal(table_remove(&table, &key), model[key] != 0);
			model[key] = 0;
		} else {
			++*(uint64_t *)table_insert(&table, &key, &added);
			assert_int_equal(added, model[key]++ == 0);
		}
	}

	table_for_each(uint64_t, value, &table) {
		uint32_t key = *(const uint32_t *)table_key_of(&table, value);

		assert_int_equal(*value, model[key]);
		model[key] = 0;
	}
	for (size_t key = 0; key < KEYS; key++)
		assert_int_equal(model[key], 0);
	table_done(&table);
}

static void is_usable_after_done(void **state)
{
	struct table table = TABLE_OF(char, int);

	*(int *)table_insert(&table, "a", NULL) = 5;
	table_done(&table);
	assert_null(table_find(&table, "a"));
	assert_false(table_remove(&table, "a"));
	assert_int_equal(*(int *)table_insert(&table, "a", NULL), 0);
	table_done(&table);
}

static bool keep_if_odd(void *visits, void *value)
{
	++*(size_t *)visits;
	return *(int *)value % 2;
}

static void a_sweep_removes_what_is_not_kept(void **state)
{
	struct table table = TABLE_OF(int, int);
	pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	size_t visits = 0;

	for (int key = 0; key < 5000; key++)
		*(int *)table_insert(&table, &key, NULL) = key;
	table_sweep(&table, &lock, keep_if_odd, &visits);
	assert_in_range(visits, 5000, 5100);
	for (int key = 0; key < 5000; key++)
		assert_int_equal(table_find(&table, &key) != NULL, key % 2);
	table_done(&table);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(agrees_with_an_array),
		cmocka_unit_test(is_usable_after_done),
		cmocka_unit_test(a_sweep_removes_what_is_not_kept),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "container/table.h"

#include <string.h>

#include "base/clock.h"
#include "unit.h"

/* A container that was forgotten is seen anew. */
static uint64_t first_seen_ns(struct container_table *table, const char *id)
{
	return container_table_get(table, id)->first_seen_ns;
}

static void only_idle_containers_expire(void **state)
{
	AUTO(container_table_free) struct container_table *table = container_table_new();
	enum {
		IDLE,
		ASKED_FOR,
		KEPT,
		COUNT
	};
	char ids[COUNT][CONTAINER_ID_SIZE] = { 0 };
	uint64_t seen_ns[COUNT];

	for (int i = 0; i < COUNT; i++) {
		memset(ids[i], 'a' + i, CONTAINER_ID_SIZE - 1);
		seen_ns[i] = first_seen_ns(table, ids[i]);
	}
	for (int round = 0; round < 3; round++) {
		first_seen_ns(table, ids[ASKED_FOR]);
		container_table_keep(table, ids[KEPT]);
		container_table_expire(table);
	}
	assert_true(first_seen_ns(table, ids[IDLE]) > seen_ns[IDLE]);
	assert_int_equal(first_seen_ns(table, ids[ASKED_FOR]), seen_ns[ASKED_FOR]);
	assert_int_equal(first_seen_ns(table, ids[KEPT]), seen_ns[KEPT]);
}

static void one_whose_first_sample_is_on_its_way_stays(void **state)
{
	AUTO(container_table_free) struct container_table *table = container_table_new();
	const char id[CONTAINER_ID_SIZE] = "abc";

	container_table_see(table, id);

	uint64_t seen_by_ns = clock_now_ns();
	container_table_expire(table);
	assert_true(first_seen_ns(table, id) <= seen_by_ns);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_idle_containers_expire),
		cmocka_unit_test(one_whose_first_sample_is_on_its_way_stays),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

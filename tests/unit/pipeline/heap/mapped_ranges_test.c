#include "pipeline/heap/mapped_ranges.h"

#include "unit.h"

#define SPACE 64

/* Takes the range out of both. The model has the block at each address, or 0. */
static void take_and_compare(struct mapped_ranges *ranges, uint64_t *model, uint64_t start,
			     uint64_t end)
{
	struct mapped_range part;

	while (mapped_ranges_take(ranges, start, end, &part)) {
		assert_true(start <= part.start && part.start < part.end && part.end <= end);
		for (uint64_t at = part.start; at < part.end; at++) {
			assert_int_equal(model[at], part.block);
			model[at] = 0;
		}
	}
	for (uint64_t at = start; at < end; at++)
		assert_int_equal(model[at], 0);
}

static void it_agrees_with_an_array(void **state)
{
	struct mapped_ranges ranges = { 0 };
	uint64_t model[SPACE] = { 0 }, seed = 1;

	for (uint64_t block = 1; block < 20000; block++) {
		uint64_t start = next_random(&seed) % SPACE;
		uint64_t end = start + 1 + next_random(&seed) % (SPACE - start);

		if (next_random(&seed) % 2) {
			take_and_compare(&ranges, model, start, end);
			continue;
		}
		mapped_ranges_fill(&ranges, (struct mapped_range){ start, end, .block = block });
		for (uint64_t at = start; at < end; at++)
			model[at] = model[at] ?: block;
	}
	take_and_compare(&ranges, model, 0, SPACE);
	assert_int_equal(ranges.count, 0);
	mapped_ranges_done(&ranges);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(it_agrees_with_an_array) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}

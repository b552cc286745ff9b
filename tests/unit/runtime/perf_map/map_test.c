#include "runtime/perf_map/map.h"

#include <string.h>

#include "unit.h"

#define NOW 1000

static void add(struct perf_map *map, const char *text, uint64_t after_ns, uint64_t by_ns)
{
	perf_map_add(map, text, strlen(text), (struct time_span){ after_ns, by_ns });
}

static const char *name_at(const struct perf_map *map, uint64_t address, uint64_t time_ns)
{
	return perf_map_find(map, address, time_ns).name ?: "";
}

static void lines_are_parsed(void **state)
{
	static const struct {
		const char *name, *text, *want;
	} cases[] = {
		{ "plain", "100 20 f\n", "f" },
		{ "prefixes", "0x100 0X2F f\n", "f" },
		{ "spaces in the name", "100 20 int A::b(c, d)\n", "int A::b(c, d)" },
		{ "CRLF", "100 20 f\r\n", "f" },
		{ "padding", "  0000000000000100\t20   f\n", "f" },
		{ "half-written", "100 20 f\n100 20 ha", "f" },
		{ "after junk", "junk\n\n100\n100 20\n100 20 f\n", "f" },
		{ "the end is outside", "100 10 f\n", "" },
		{ "no size", "110 0 f\n", "" },
		{ "no name", "100 20 \r\n", "" },
		{ "wraps", "100 ffffffffffffffff f\n", "" },
		{ "65 bits", "10000000000000100 20 f\n", "" },
		{ "a sign", "100 -20 f\n", "" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO(perf_map_free) struct perf_map *map = perf_map_new(MIB);

		add(map, cases[i].text, 0, 1);
		if (strcmp(name_at(map, 0x110, NOW), cases[i].want) != 0)
			fail_msg("%s: got '%s'", cases[i].name, name_at(map, 0x110, NOW));
	}
}

/* Against an array with a name for each byte. A small map may forget, but never be wrong. */
static void check_against_array(size_t max_bytes, bool may_forget)
{
	AUTO(perf_map_free) struct perf_map *map = perf_map_new(max_bytes);
	char want[4096 + 64][8] = { 0 };
	uint64_t random = 1;

	for (int round = 0; round < 40; round++) {
		char text[2048] = "";

		for (int line = 0; line < 50; line++) {
			unsigned int size = 1 + next_random(&random) % 64;
			unsigned int name = next_random(&random) % 30;
			unsigned int start = next_random(&random) % 4096;

			sprintf(text + strlen(text), "%x %x f%u\n", start, size, name);
			for (unsigned int i = 0; i < size; i++)
				sprintf(want[start + i], "f%u", name);
		}
		add(map, text, round, round + 1);
		assert_true(perf_map_memory_bytes(map) <= max_bytes);
		for (size_t at = 0; at < ARRAY_SIZE(want); at++) {
			if (!may_forget || name_at(map, at, NOW)[0])
				assert_string_equal(name_at(map, at, NOW), want[at]);
		}
	}
}

static void the_later_line_wins(void **state)
{
	check_against_array(MIB, false);
	check_against_array(8 * KIB, true);
}

static void a_full_map_keeps_the_newest_lines(void **state)
{
	AUTO(perf_map_free) struct perf_map *map = perf_map_new(8 * KIB);
	char line[32];

	for (unsigned int i = 0; i < 1000; i++) {
		sprintf(line, "%x 1 f%u\n", 1000 - i, i);
		add(map, line, 0, 1);
	}
	assert_string_equal(name_at(map, 1, NOW), "f999");
	assert_string_equal(name_at(map, 1000, NOW), "");
}

static void reused_memory_is_named_by_the_time(void **state)
{
	AUTO(perf_map_free) struct perf_map *map = perf_map_new(MIB);

	add(map, "100 10 old\n200 10 same\n", 0, 10);
	add(map, "100 10 new\n200 10 same\n300 10 only\n", 20, 30);
	assert_string_equal(name_at(map, 0x100, 15), "old");
	assert_string_equal(name_at(map, 0x100, 25), "");
	assert_string_equal(name_at(map, 0x100, 30), "new");
	assert_string_equal(name_at(map, 0x200, 25), "same");
	assert_string_equal(name_at(map, 0x300, 25), "only");

	add(map, "100 10 third\n", 40, 50);
	assert_string_equal(name_at(map, 0x100, 15), "");
}

static void a_rewrite_withdraws_what_it_does_not_repeat(void **state)
{
	AUTO(perf_map_free) struct perf_map *map = perf_map_new(MIB);

	add(map, "100 10 gone\n200 10 same\n", 0, 10);
	perf_map_withdraw(map, (struct time_span){ 20, 30 });
	add(map, "200 10 same\n", 20, 30);
	assert_string_equal(name_at(map, 0x100, 15), "gone");
	assert_string_equal(name_at(map, 0x100, 35), "");
	for (uint64_t time_ns = 15; time_ns <= 35; time_ns += 10)
		assert_string_equal(name_at(map, 0x200, time_ns), "same");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lines_are_parsed),
		cmocka_unit_test(the_later_line_wins),
		cmocka_unit_test(a_full_map_keeps_the_newest_lines),
		cmocka_unit_test(reused_memory_is_named_by_the_time),
		cmocka_unit_test(a_rewrite_withdraws_what_it_does_not_repeat),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

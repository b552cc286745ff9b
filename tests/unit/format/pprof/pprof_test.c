#include "format/pprof/pprof.h"

#include <inttypes.h>
#include <otlp.pb-c.h>
#include <string.h>

#include "format/collapsed/collapsed.h"
#include "format/collapsed/read.h"
#include "format/otlp/otlp.h"
#include "format/pprof/fields.h"
#include "format/pprof/read.h"
#include "unit.h"

struct bytes {
	char *data;
	size_t len;
};

static struct bytes pack(const struct profile *profile)
{
	struct bytes bytes;
	FILE *out = open_memstream(&bytes.data, &bytes.len);

	pprof_write_plain(profile, out);
	fclose(out);
	return bytes;
}

static struct profile *unpack(const void *bytes, size_t len)
{
	struct profile *profile = profile_new(PROFILE_DEFAULT_MAX_BYTES);
	struct error err;

	assert_true(pprof_is_likely(bytes, len));
	if (pprof_read(bytes, len, len, NULL, profile, &err) < 0)
		fail_msg("%s", err.text);
	return profile;
}

static struct profile *through_pprof(const struct profile *profile)
{
	struct bytes bytes = pack(profile);
	struct profile *copy = unpack(bytes.data, bytes.len);

	free(bytes.data);
	return copy;
}

static struct profile *parse(const char *text)
{
	struct profile *profile = profile_new(PROFILE_DEFAULT_MAX_BYTES);
	struct collapsed_notes notes = { 0 };
	AUTO(collapsed_reader_free)
	struct collapsed_reader *reader = collapsed_reader_new(profile, &notes);

	assert_false(pprof_is_likely((const uint8_t *)text, strlen(text)));
	assert_int_equal(collapsed_reader_feed(reader, text, strlen(text), NULL), 0);
	assert_int_equal(collapsed_reader_finish(reader, NULL), 0);
	assert_int_equal(notes.skipped, 0);
	return profile;
}

static char *render(const struct profile *profile)
{
	struct bytes text;
	FILE *out = open_memstream(&text.data, &text.len);

	collapsed_write(profile, out);
	fclose(out);
	return text.data;
}

static void assert_stacks(const struct profile *profile, const char *want)
{
	AUTO(free) char *text = render(profile);

	assert_string_equal(text, want);
}

static char *random_collapsed(uint64_t *seed)
{
	static const char *const names[] = { "main",	  "a b",	 "v<int>::f(x)",
					     "é",	  "[truncated]", "[unknown]",
					     "z.so+0x1a", "f (a.c:7)",	 "g (b.py)",
					     "x_[r]" };
	static const char *const suffixes[] = { "", "", "_[k]", "_[j]", "_[i]", "_[i]", "_[p]" };
	bool has_fractions = next_random(seed) % 3 == 0;
	struct bytes text;
	FILE *out = open_memstream(&text.data, &text.len);

	for (uint64_t lines = 1 + next_random(seed) % 40; lines--;) {
		for (uint64_t depth = 1 + next_random(seed) % 8; depth--;) {
			fputs(names[next_random(seed) % ARRAY_SIZE(names)], out);
			fputs(suffixes[next_random(seed) % ARRAY_SIZE(suffixes)], out);
			fputs(depth ? ";" : "", out);
		}

		uint64_t count = next_random(seed) >> 24;

		fprintf(out, " %" PRIu64 "%s\n", count >> next_random(seed) % 42,
			has_fractions ? ".125" : "");
	}
	fclose(out);
	return text.data;
}

static void make_diff(struct profile *profile, uint64_t *seed)
{
	struct profile_info info = *profile_info(profile);

	info.is_diff = true;
	profile_set_info(profile, &info);
	for (uint32_t id = 0; id < profile_stack_count(profile); id++) {
		struct stack stack = profile_stack(profile, id);

		stack.count = 0;
		stack.count_before = next_random(seed) % 4;
		profile_add_stack(profile, stack);
	}
}

static void collapsed_survives(void **state)
{
	uint64_t seed = 1;

	for (int round = 0; round < 300; round++) {
		AUTO(free) char *text = random_collapsed(&seed);
		AUTO(profile_free) struct profile *profile = parse(text);

		if (round % 3 == 0)
			make_diff(profile, &seed);

		AUTO(profile_free)
		struct profile *copy = through_pprof(profile);
		AUTO(free) char *want = render(profile);

		assert_stacks(copy, want);
	}
}

static void diffs_and_the_largest_count_survive(void **state)
{
	AUTO(profile_free) struct profile *profile = profile_new(MIB);
	uint32_t frame = profile_intern_frame(profile, (struct frame){ .name = "a\xff\n" });

	profile_add_stack(profile, (struct stack){ frame_path_over(&frame), 1, .count = UINT64_MAX,
						   .count_before = 5 });

	AUTO(profile_free)
	struct profile *copy = through_pprof(profile);

	assert_true(profile_info(copy)->is_diff);
	assert_int_equal(profile_stack_count(copy), 1);
	assert_int_equal(profile_stack(copy, 0).count, UINT64_MAX);
	assert_int_equal(profile_stack(copy, 0).count_before, 5);
	assert_string_equal(profile_frame(copy, 0).name, "a??");
}

/* Strings 1 to 3 are "x", "y" and "/l/z"; the types are x and y; location 1 is at 0x30 in z. */
#define STRINGS "\x32\x00\x32\x01x\x32\x01y\x32\x04/l/z"
#define TYPES "\x0a\x02\x08\x01\x0a\x02\x08\x02"
#define PLACE "\x1a\x08\x08\x01\x10\x20\x20\x05\x28\x03\x22\x06\x08\x01\x10\x01\x18\x30"
#define SAMPLE(location) "\x12\x06\x08" location "\x10\x03\x10\x09"
#define WHOLE STRINGS TYPES PLACE SAMPLE("\x01")

static void other_tools_files(void **state)
{
	static const struct {
		const char *name;
		const uint8_t *bytes;
		size_t len;
		const char *want, *fault;
	} cases[] = {
		{ "the last type counts", BYTES(WHOLE), .want = "z+0x15 9\n" },
		{ "the default type counts", BYTES(WHOLE "\x70\x01"), .want = "z+0x15 3\n" },
		{ "samples times the period", BYTES(WHOLE "\x60\x03"), .want = "z+0x15 3\n" },
		{ "another period", BYTES(WHOLE "\x60\x04"), .want = "z+0x15 9\n" },
		{ "cut short", BYTES(WHOLE "\x12\x06\x08"), .fault = "cut short" },
		{ "no such location", BYTES(WHOLE SAMPLE("\x02")), .fault = "a location that" },
		{ "no such string", BYTES(WHOLE "\x70\x09"), .fault = "a string that" },
		{ "too few values", BYTES(WHOLE "\x12\x02\x10\x01"),
		  .fault = "one value for each" },
		{ "an id twice", BYTES(WHOLE PLACE), .fault = "one id to two" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO(profile_free) struct profile *profile = profile_new(PROFILE_DEFAULT_MAX_BYTES);
		struct error err = { 0 };
		int rc =
			pprof_read(cases[i].bytes, cases[i].len, cases[i].len, NULL, profile, &err);

		assert_true(pprof_is_likely(cases[i].bytes, cases[i].len));
		if (cases[i].fault ? !strstr(err.text, cases[i].fault) : rc < 0)
			fail_msg("%s: '%s'", cases[i].name, err.text);
		if (cases[i].want)
			assert_stacks(profile, cases[i].want);
	}
}

static void the_last_of_two_columns_of_one_name_stays_the_default(void **state)
{
	/* Two types "a", and one sample of 1 and 2 in the function "a". */
	AUTO(profile_free)
	struct profile *profile = unpack(BYTES(
		"\x0a\x02\x08\x01\x0a\x02\x08\x01\x12\x07\x0a\x01\x01\x12\x02\x01\x02"
		"\x22\x06\x08\x01\x22\x02\x08\x01\x2a\x04\x08\x01\x10\x01\x32\x00\x32\x01\x61"));
	AUTO(profile_free) struct profile *copy = through_pprof(profile);

	assert_stacks(profile, "a 2\n");
	assert_stacks(copy, "a 2\n");
}

static void a_start_of_nothing_but_strings_is_recognized(void **state)
{
#define NAMES "2\14main.handler2\14main.compute2\14main.decoder2\14main.encoder"
	assert_true(pprof_is_likely(BYTES("2\0" NAMES NAMES NAMES NAMES "2\14mai")));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(collapsed_survives),
		cmocka_unit_test(diffs_and_the_largest_count_survive),
		cmocka_unit_test(other_tools_files),
		cmocka_unit_test(the_last_of_two_columns_of_one_name_stays_the_default),
		cmocka_unit_test(a_start_of_nothing_but_strings_is_recognized),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "format/collapsed/collapsed.h"

#include <string.h>

#include "unit.h"

struct input {
	struct frame frames[5]; /* up to the first without a name */
	uint64_t count;
};

#define NATIVE(text)                                 \
	{                                            \
		.name = (text), .kind = FRAME_NATIVE \
	}
#define OF_KIND(text, which)                          \
	{                                             \
		.name = (text), .kind = FRAME_##which \
	}

static void add(struct profile *profile, const struct input *input)
{
	struct frame_ids stack = { 0 };

	for (const struct frame *frame = input->frames; frame->name; frame++)
		vector_push(&stack, profile_intern_frame(profile, *frame));
	profile_add(profile, &stack, input->count);
	vector_done(&stack);
}

static char *render(const struct profile *profile)
{
	char *text;
	size_t len;
	FILE *out = open_memstream(&text, &len);

	collapsed_write(profile, out);
	fclose(out);
	return text;
}

static const struct {
	const char *name;
	struct input stacks[3];
	const char *want;
} cases[] = {
	{ "no stacks", .want = "" },
	{ "kinds have suffixes",
	  { { { OF_KIND("p", PYTHON), OF_KIND("j", JIT), OF_KIND("i", INLINED),
		OF_KIND("k", KERNEL) },
	      2 } },
	  "p_[p];j_[j];i_[i];k_[k] 2\n" },
	{ "the source comes before the suffix",
	  { { { { .name = "f", .kind = FRAME_NATIVE, .file = "/src/a.c", .line = 12 },
		{ .name = "g", .kind = FRAME_INLINED, .file = "b;\n.h", .line = 3 },
		{ .name = "h", .kind = FRAME_PYTHON, .file = "/app/shop.py" } },
	      1 } },
	  "f (a.c:12);g (b:?.h:3)_[i];h (shop.py)_[p] 1\n" },
	{ "a name stays one frame",
	  { { { NATIVE("a;b\nc\xff"), NATIVE("\u00e9") }, 1 } },
	  "a:b?c?;\u00e9 1\n" },
	{ "equal texts merge",
	  { { { NATIVE("a;") }, 1 }, { { OF_KIND("a:", ROOT) }, 2 } },
	  "a: 3\n" },
	{ "an empty name", { { { NATIVE(""), NATIVE("f") }, 1 } }, "[unnamed];f 1\n" },
	{ "no frames", { { .count = 4 } }, "[unknown] 4\n" },
	{ "only a last number is a danger",
	  { { { NATIVE("job 1"), NATIVE("job 1") }, 5 } },
	  "job 1;job_1 5\n" },
	{ "a last fraction", { { { NATIVE("v 1.5") }, 5 } }, "v_1.5 5\n" },
	{ "a last space", { { { NATIVE("job 1 ") }, 5 } }, "job 1_ 5\n" },
	{ "a last word", { { { NATIVE("Web Content") }, 5 } }, "Web Content 5\n" },
	{ "no comment", { { { NATIVE("#a"), NATIVE("#b") }, 1 } }, "_a;#b 1\n" },
	{ "the largest count", { { { NATIVE("a") }, UINT64_MAX } }, "a 18446744073709551615\n" },
};

static void writes_each_case(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO(profile_free) struct profile *profile = profile_new(MIB);

		for (const struct input *input = cases[i].stacks; input->count; input++)
			add(profile, input);

		AUTO(free) char *text = render(profile);
		if (strcmp(text, cases[i].want) != 0)
			fail_msg("%s: got %s", cases[i].name, text);
	}
}

static void lines_are_in_byte_order_and_lose_nothing(void **state)
{
	static const char *const names[] = { "a",  "a (", "a b", "a.",	   "a1",
					     "a;", "a:",  "ab",	 "\u00e9", "a 1" };
	AUTO(profile_free) struct profile *profile = profile_new(MIB);
	uint64_t seed = 4, total = 0;

	for (int i = 0; i < 5000; i++) {
		struct input input = { .count = 1 + next_random(&seed) % 20 };

		for (size_t depth = 1 + next_random(&seed) % 4; depth-- > 0;)
			input.frames[depth].name = names[next_random(&seed) % ARRAY_SIZE(names)];
		add(profile, &input);
		total += input.count;
	}

	AUTO(free) char *text = render(profile);
	const char *previous = "";

	for (char *rest = text; *rest;) {
		const char *line = strsep(&rest, "\n");

		assert_true(strcmp(previous, line) < 0);
		total -= strtoull(strrchr(line, ' '), NULL, 10);
		previous = line;
	}
	assert_int_equal(total, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(writes_each_case),
		cmocka_unit_test(lines_are_in_byte_order_and_lose_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

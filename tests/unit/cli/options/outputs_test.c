#include "cli/options/outputs.h"

#include "scratch.h"
#include "unit.h"

static int open_outputs(struct outputs *outputs, char *const *words, struct error *err)
{
	static const struct option_group groups[] = {
		{ .options = outputs_profile_options },
		{ .options = outputs_summary_options },
		{ 0 },
	};
	struct operands rest;
	int rc = option_parse(groups, words, outputs, &rest, err);

	return rc < 0 ? rc : outputs_open(outputs, err);
}

static void misleading_requests_are_refused(void **state)
{
	static const struct {
		char *words[5];
		const char *want;
	} cases[] = {
		{ { "-o", "a.folded.gz" }, ".gz files cannot be written" },
		{ { "--format", "gif" }, "use collapsed" },
		{ { "-o", "a", "--summary", "./a" }, "two outputs go to ./a" },
		{ { "--summary", "-" }, "two outputs go to stdout" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct outputs outputs = { 0 };
		struct error err = { 0 };

		open_outputs(&outputs, cases[i].words, &err);
		if (err.class != ERROR_USAGE || !strstr(err.text, cases[i].want))
			fail_msg("wanted \"%s\", got \"%s\"", cases[i].want, err.text);
		outputs_done(&outputs);
	}
}

static void one_failure_spares_the_other_files(void **state)
{
	AUTO(profile_free) struct profile *profile = profile_new(MIB);
	uint32_t frame_id = profile_marker(profile, MARKER_EXEC);
	char *words[] = { "-o", "/dev/full", "-o", "a.folded", "-o", "b", NULL };
	struct outputs outputs = { 0 };

	profile_add(profile, &(struct frame_ids){ .items = &frame_id, .count = 1 }, 2);
	assert_int_equal(open_outputs(&outputs, words, NULL), 0);
	assert_false(outputs_use_stdout(&outputs));
	assert_false(outputs_write(&outputs, profile, NULL));
	assert_file_holds("a.folded", "[exec] 2\n");
	assert_file_holds("b", "[exec] 2\n");
	outputs_done(&outputs);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCRATCH_TEST(misleading_requests_are_refused),
		SCRATCH_TEST(one_failure_spares_the_other_files),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

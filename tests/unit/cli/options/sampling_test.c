#include "cli/options/sampling.h"

#include <string.h>

#include "unit.h"

static const struct option_group groups[] = {
	{ "Events", sampling_event_options, 0 },
	{ "Filters", sampling_filter_options, 0 },
	{ "Stacks", sampling_stack_options, 0 },
	{ 0 },
};

static void reads_every_spelling(void **state)
{
	char *words[] = { "-UF999", "--pid=7,8",   "-p",
			  "7",	    "-C",	   "1,3-4,4",
			  "--comm", "a,b",	   "--stack-bytes",
			  "8K",	    "--unwind=fp", "-e",
			  "x,y",    "--",	   "ls",
			  "-l",	    NULL };
	struct sampling_settings settings = { 0 };
	struct operands rest;

	assert_int_equal(option_parse(groups, words, &settings, &rest, NULL), 0);
	assert_true(rest.after_dashes);
	assert_string_equal(rest.words[0], "ls");

	struct capture_options got = sampling_settings_resolve(&settings).capture;
	assert_true(got.user_only && !got.kernel_only);
	assert_int_equal(got.frequency_hz, 999);
	assert_int_equal(got.filter.pid_count, 2);
	assert_int_equal(got.filter.cpu_count, 3);
	assert_int_equal(got.filter.cpus[2], 4);
	assert_string_equal(got.filter.comm_globs[0], "a,b");
	assert_int_equal(got.stack_bytes, 8192);
	assert_int_equal(got.unwind, UNWIND_FRAME_POINTERS);
	assert_string_equal(got.events[1], "y");
	sampling_settings_done(&settings);
}

static void fills_in_the_defaults(void **state)
{
	struct recorder_options got = sampling_settings_resolve(&(struct sampling_settings){ 0 });

	assert_int_equal(got.capture.frequency_hz, 99);
	assert_int_equal(got.capture.stack_bytes, 65536);
	assert_true(grouping_has(&got.grouping, GROUP_COMM));
}

static void says_what_is_wrong(void **state)
{
	static const struct {
		char *words[4];
		const char *want;
	} cases[] = {
		{ { "--freq=9" }, "unknown option --freq; did you mean --frequency?" },
		{ { "-Uz" }, "unknown option -z" },
		{ { "-F" }, "-F needs a value" },
		{ { "--comm", "--", "ls" }, "--comm needs a value" },
		{ { "--idle=no" }, "--idle takes no value" },
		{ { "-F0" }, "-F: '0' is not" },
		{ { "-p", "1,,2" }, "empty item" },
		{ { "-p", "4294967297" }, "-p: '4294967297' is not" },
		{ { "-C", "3-1" }, "-C: '3-1' is not" },
		{ { "--stack-bytes=257K" }, "1K to 256K" },
		{ { "--unwind=lbr" }, "use full or fp" },
		{ { "-F9", "-c9" }, "-F and -c" },
		{ { "-UK" }, "-U and -K" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct sampling_settings settings = { 0 };
		struct error err = { 0 };
		struct operands rest;

		if (option_parse(groups, cases[i].words, &settings, &rest, &err) == 0)
			sampling_settings_check(&settings, &err);
		if (err.class != ERROR_USAGE || !strstr(err.text, cases[i].want))
			fail_msg("wanted \"%s\", got \"%s\"", cases[i].want, err.text);
		sampling_settings_done(&settings);
	}
}

static void the_help_fits_a_terminal(void **state)
{
	AUTO(free) char *text = NULL;
	size_t len;
	FILE *out = open_memstream(&text, &len);

	option_write_help(groups, out);
	fclose(out);
	assert_non_null(strstr(text, "\nFilters:\n  -p, --pid PID[,PID...]  "));
	for (char *rest = text; rest;)
		assert_in_range(strlen(strsep(&rest, "\n")), 0, 80);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(reads_every_spelling),
		cmocka_unit_test(fills_in_the_defaults),
		cmocka_unit_test(says_what_is_wrong),
		cmocka_unit_test(the_help_fits_a_terminal),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

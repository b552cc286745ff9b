#include "cli/check.h"

#include <errno.h>

#include "cli/failure.h"
#include "cli/options/general.h"
#include "cli/options/sampling.h"
#include "cli/options/sampling_probe.h"
#include "recorder/check.h"

struct check {
	struct general_settings general;
	struct sampling_settings sampling;
};

static const struct option_group groups[] = {
	{ "What to check", sampling_check_options, offsetof(struct check, sampling) },
	{ NULL, sampling_kernel_options, offsetof(struct check, sampling) },
	{ "General", general_options, offsetof(struct check, general) },
	{ 0 },
};

static const struct command_help help = {
	.introduction =
		"Usage: hostprof check [OPTIONS]\n"
		"\n"
		"Says what works on this host, and how to fix the rest. It loads the BPF\n"
		"programs and tries each event, but records nothing. Run it as the user, and\n"
		"in the container, that will record.\n",
	.groups = groups,
	.closing = "Exit status: 0 this host can profile, 1 too little memory or another failure,\n"
		   "2 wrong usage, 3 this host cannot profile.\n",
};

/* Of the last line that could not be written, or 0. */
static int write_errno;

static void print_finding(enum check_result result, const char *subject, const char *text)
{
	static const char *const marks[] = { [CHECK_OK] = "ok",
					     [CHECK_WARNING] = "warn",
					     [CHECK_FAILED] = "FAIL",
					     [CHECK_SKIPPED] = "skip" };

	printf("%-4s  %-16s  %s\n", marks[result], subject, text);
	if (fflush(stdout) != 0 && errno != EPIPE)
		write_errno = errno;
}

static int run(struct check *check, char *const *words, struct error *err)
{
	struct operands rest;
	int rc = option_parse(groups, words, check, &rest, err);

	if (rc < 0)
		return rc;
	if (rest.words[0])
		return error_usage(err, -EINVAL, "unexpected '%s'; see hostprof check --help",
				   rest.words[0]);
	if (check->general.wants_help || check->general.wants_version)
		return general_options_answer(&check->general, &help, err);

	rc = sampling_probe_check_event(&check->sampling, err);
	if (rc < 0)
		return rc;

	struct recorder_options options = sampling_settings_resolve(&check->sampling);
	rc = check_host(&options.capture, print_finding, err);
	if (rc == 0 && write_errno)
		return error_sys(err, -write_errno, "cannot write stdout");
	return rc;
}

int check_main(char *const *words)
{
	struct check check = { 0 };
	struct error err;
	int rc = run(&check, words, &err);

	sampling_settings_done(&check.sampling);
	return rc == 0 ? EXIT_SUCCESS : failure_report(&err);
}

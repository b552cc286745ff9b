#include "cli/options/general.h"

#include <errno.h>

#include "base/log.h"
#include "base/version.h"

static int be_quiet(void *settings, const char *value, struct error *err)
{
	log_set_level(LOG_LEVEL_QUIET);
	return 0;
}

static int be_verbose(void *settings, const char *value, struct error *err)
{
	log_set_level(LOG_LEVEL_VERBOSE);
	return 0;
}

const struct option_spec general_options[] = {
	{ 'q', "quiet", NULL, "Log only errors and warnings", .apply = be_quiet },
	{ 'v', "verbose", NULL, "Log more detail", .apply = be_verbose },
	{ 'h', "help", NULL, "Show this help", OPTION_SETS(struct general_settings, wants_help) },
	{ 'V', "version", NULL, "Show the version",
	  OPTION_SETS(struct general_settings, wants_version) },
	{ 0 },
};

int general_options_answer(const struct general_settings *settings, const struct command_help *help,
			   struct error *err)
{
	if (settings->wants_help) {
		fputs(help->introduction, stdout);
		option_write_help(help->groups, stdout);
		printf("\n%s", help->closing);
	} else {
		puts("hostprof " HOSTPROF_VERSION);
	}
	if (fflush(stdout) != 0 && errno != EPIPE)
		return error_sys(err, -errno, "cannot write stdout");
	return 0;
}

/* The options that every command takes. */
#pragma once

#include "cli/options/option.h"

struct general_settings {
	bool wants_help, wants_version;
};

extern const struct option_spec general_options[];

struct command_help {
	const char *introduction, *closing;
	const struct option_group *groups;
};

/* Answers --help or --version on stdout. */
int general_options_answer(const struct general_settings *settings, const struct command_help *help,
			   struct error *err);

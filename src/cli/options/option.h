/*
 * Options as tables, from which both the parser and the help are driven.
 *
 * Options come in groups, so that commands can share them. A long name is never taken in
 * abbreviated form: a new option would break the scripts that relied on that.
 */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/error.h"

struct option_spec {
	char letter; /* or 0 */
	const char *name; /* NULL ends a list */
	const char *value_name; /* NULL if it takes no value */
	const char *help;
	/*
	 * Gets its group's settings, and a value that is not empty and lasts as long as the
	 * program. Without it, the option sets the bool at flag_offset there.
	 */
	int (*apply)(void *settings, const char *value, struct error *err);
	size_t flag_offset;
};

#define OPTION_SETS(type, member) .flag_offset = offsetof(type, member)

struct option_group {
	const char *title;
	const struct option_spec *options; /* NULL ends a list */
	size_t settings_offset; /* of the group's settings within the command's */
};

/* What follows the options. */
struct operands {
	char *const *words; /* ends in NULL */
	bool after_dashes;
};

/* Reads words, which ends in NULL, up to "--" or the first one that is no option. */
int option_parse(const struct option_group *groups, char *const *words, void *settings,
		 struct operands *rest, struct error *err);

/*
 * The same; then each option that words did not give is looked up as HOSTPROF_OPTION_NAME. Each
 * line of the variable is one value.
 */
int option_parse_with_environment(const struct option_group *groups, char *const *words,
				  void *settings, struct operands *rest, struct error *err);

/* For a value that must be a folder. */
int option_check_folder(const char *path, struct error *err);

void option_write_help(const struct option_group *groups, FILE *out);

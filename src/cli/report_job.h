/* What report and diff share: their options, reading files, and writing the result. */
#pragma once

#include "cli/options/general.h"
#include "cli/options/outputs.h"
#include "format/filter.h"
#include "profile/merge.h"

/* It starts zeroed. */
struct report_job {
	struct general_settings general;
	struct outputs outputs;
	struct filter filter;
	const char *title;
	bool reverses, normalizes;
	VECTOR(const char *) paths; /* "-" is stdin */
	struct merge_notes merge_notes;
	struct tally result;
};

/* For a group whose settings are the job itself. */
extern const struct option_spec report_job_options[];

/* Parses the options, has compute set the result, writes that, and returns the exit status. */
int report_job_main(char *const *words, const struct command_help *help,
		    int (*compute)(struct report_job *job, struct error *err));

/* The file's stacks that pass the filter. The caller frees the profile. */
int report_job_read(const struct report_job *job, const char *path, struct tally *out,
		    struct error *err);

/* The path, or "stdin". */
const char *report_job_input_name(const char *path);

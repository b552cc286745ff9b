/* What report and diff share: their options, reading files, and writing the result. */
#pragma once

#include "cli/gate.h"
#include "cli/options/general.h"
#include "cli/options/naming.h"
#include "cli/options/outputs.h"
#include "store/query.h"

/* It starts zeroed. */
struct report_job {
	struct general_settings general;
	struct outputs outputs;
	struct stored_query query;
	struct naming_settings naming;
	const char *title, *focus_text;
	struct filter focus;
	struct gate gate;
	const char *sample_index;
	bool reverses, normalizes;
	VECTOR(const char *) paths; /* "-" is stdin */
	struct query_notes notes;
	struct tally result;
};

/* For a group whose settings are the job itself. */
extern const struct option_spec report_job_options[];

/* Parses the options, has compute set the result, writes that, and returns the exit status. */
int report_job_main(char *const *words, const struct command_help *help,
		    int (*compute)(struct report_job *job, struct error *err));

/* What the query finds in these files and folders. The caller frees the profile. */
int report_job_read(struct report_job *job, const char *const *paths, size_t count,
		    struct tally *out, struct error *err);

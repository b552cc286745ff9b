/* Where a command's results go: the options that say so, and the files behind them. */
#pragma once

#include "base/io/output_file.h"
#include "cli/options/option.h"
#include "format/format.h"
#include "profile/summary.h"

struct output {
	const char *path;
	const struct format *format; /* NULL for the summary */
	struct output_file *file;
};

/* It starts zeroed. */
struct outputs {
	const struct format *format; /* of --format */
	const char *summary_path;
	VECTOR(struct output) list;
};

extern const struct option_spec outputs_profile_options[];
extern const struct option_spec outputs_summary_options[];

/* Settles the formats, and checks that each file can be written. */
int outputs_open(struct outputs *outputs, struct error *err);

/* The same, but a terminal gets the overview unless a format was asked for. */
int outputs_open_for_person(struct outputs *outputs, struct error *err);

/* Once they are open: refuses one whose name promises what such counts cannot give. */
int outputs_check_counted(const struct outputs *outputs, struct column counted, struct error *err);

bool outputs_use_stdout(const struct outputs *outputs);

/* Whether all are pipes that nobody reads any more. */
bool outputs_are_abandoned(const struct outputs *outputs);

/* Writes and closes each, and logs those that fail. A closed pipe is no failure. */
bool outputs_write(struct outputs *outputs, const struct profile *profile,
		   const struct summary *summary);

void outputs_done(struct outputs *outputs);

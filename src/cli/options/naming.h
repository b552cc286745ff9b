/* The options with which report and diff name the frames of saved profiles. */
#pragma once

#include "base/vector.h"
#include "cli/options/option.h"

struct stored_query;

/* It starts zeroed. */
struct naming_settings {
	VECTOR(const char *) debug_folders;
	bool inlines, lines;
	struct late_namer *namer;
};

extern const struct option_spec naming_options[];

/* Has the query name frames, if an option or DEBUGINFOD_URLS asks for that. */
void naming_start(struct naming_settings *settings, struct stored_query *query);

/* Frees it all, once the query has run. */
void naming_finish(struct naming_settings *settings, bool has_result);

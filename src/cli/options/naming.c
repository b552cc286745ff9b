#include "cli/options/naming.h"

#include "files/debuginfod.h"
#include "store/query.h"
#include "symbol/late_namer.h"

static int add_debug_folder(void *settings, const char *value, struct error *err)
{
	vector_push(&((struct naming_settings *)settings)->debug_folders, value);
	return option_check_folder(value, err);
}

const struct option_spec naming_options[] = {
	{ 0, "debug-dir", "DIR",
	  "Name file+0x.. frames of pprof from the debug files here; repeatable",
	  .apply = add_debug_folder },
	{ 0, "inlines", NULL, "Show inlined functions, where there is debug information",
	  OPTION_SETS(struct naming_settings, inlines) },
	{ 0, "lines", NULL, "Add (file:line) to frames, where it is known",
	  OPTION_SETS(struct naming_settings, lines) },
	{ 0 },
};

static bool is_asked_by_option(const struct naming_settings *settings)
{
	return settings->debug_folders.count || settings->inlines || settings->lines;
}

/* No sample is at risk, so only debuginfod's own limits end a wait. */
static bool may_always_wait(void *context)
{
	return true;
}

static void name_frames(void *namer, struct profile **profile, bool drops_addresses)
{
	late_namer_apply(namer, profile, drops_addresses);
}

void naming_start(struct naming_settings *settings, struct stored_query *query)
{
	debuginfod_start((struct debuginfod_patience){ .may_wait = may_always_wait });
	if (!is_asked_by_option(settings) && !debuginfod_epoch())
		return;
	settings->namer = late_namer_new(
		(struct debug_folders){ settings->debug_folders.items,
					settings->debug_folders.count },
		(struct source_detail){ .inlines = settings->inlines, .lines = settings->lines });
	query->name_frames = name_frames;
	query->namer = settings->namer;
}

void naming_finish(struct naming_settings *settings, bool has_result)
{
	/* Some distributions set DEBUGINFOD_URLS for everyone, so that alone earns no advice. */
	if (settings->namer && has_result && is_asked_by_option(settings))
		late_namer_log_gaps(settings->namer);
	late_namer_free(TAKE(settings->namer));
	debuginfod_stop();
	vector_done(&settings->debug_folders);
}

#include "format/format.h"

#include <errno.h>
#include <string.h>

#include "format/collapsed/collapsed.h"
#include "format/csv/csv.h"
#include "format/firefox/firefox.h"
#include "format/flame/html.h"
#include "format/flame/svg.h"
#include "format/otlp/otlp.h"
#include "format/overview/overview.h"
#include "format/pprof/pprof.h"
#include "format/table/table.h"
#include "profile/heap.h"

static const struct format formats[] = {
	{ "collapsed",
	  { ".folded", ".collapsed", ".col", ".txt" },
	  .write = collapsed_write,
	  .is_readable = true },
	{ "pprof",
	  { ".pb.gz", ".pprof", ".prof", ".pgo" },
	  pprof_write,
	  .is_readable = true,
	  .shows_labels = true,
	  .shows_times = true,
	  .shows_addresses = true },
	{ "svg", { ".svg" }, .write = svg_write },
	{ "table",
	  { ".table" },
	  .write = table_format_write,
	  .counts_waits = true,
	  .turns_stacks = true,
	  .shows_focus = true },
	{ "overview",
	  { NULL },
	  .write = overview_write,
	  .shows_labels = true,
	  .counts_waits = true,
	  .turns_stacks = true,
	  .shows_focus = true },
	{ "csv", { ".csv" }, .write = csv_write, .counts_waits = true, .turns_stacks = true },
	{ "html",
	  { ".html", ".htm" },
	  .write = html_write,
	  .shows_labels = true,
	  .shows_times = true,
	  .turns_stacks = true,
	  .shows_focus = true },
	{ "firefox",
	  { ".json" },
	  firefox_write,
	  .shows_labels = true,
	  .shows_times = true,
	  .is_buffered = true },
	{ "otlp",
	  { ".otlp" },
	  otlp_write,
	  .shows_labels = true,
	  .shows_times = true,
	  .shows_addresses = true,
	  .is_buffered = true },
};

/* Pictures, documents, archives, and other profilers' formats. */
/* clang-format off */
static const char *const unsupported_endings[] = {
	".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp", ".tif", ".tiff", ".svgz", ".ps", ".eps",
	".pdf", ".dot", ".md", ".tsv", ".xls", ".xlsx", ".jsonl", ".xml", ".yaml", ".yml",
	".gz", ".tgz", ".bz2", ".xz", ".zst", ".lz4", ".zip", ".tar", ".7z",
	".pb", ".proto", ".data", ".perf", ".jfr", ".cpuprofile", ".speedscope", ".pftrace", ".nettrace",
	".callgrind", NULL,
};
/* clang-format on */

const struct format *format_default(void)
{
	return &formats[0];
}

int format_by_name(const char *name, const struct format **out, struct error *err)
{
	char known[128] = "";

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		size_t used = strlen(known);

		if (strcmp(name, formats[i].name) == 0) {
			*out = &formats[i];
			return 0;
		}
		snprintf(known + used, sizeof(known) - used, "%s%s", i ? ", " : "",
			 formats[i].name);
	}
	return error_usage(err, -EINVAL, "unknown format '%s'; use %s", name, known);
}

static const char *find_ending(const char *path, const char *const *endings)
{
	size_t len = strlen(path);

	for (; *endings; endings++) {
		size_t ending_len = strlen(*endings);

		if (len >= ending_len && strcasecmp(path + len - ending_len, *endings) == 0)
			return *endings;
	}
	return NULL;
}

int format_by_path(const char *path, const struct format *fallback, const struct format **out,
		   struct error *err)
{
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		if (find_ending(path, formats[i].endings)) {
			*out = &formats[i];
			return 0;
		}
	}

	const char *ending = find_ending(path, unsupported_endings);
	if (ending)
		return error_usage(
			err, -EINVAL,
			"%s: %s files cannot be written; use .html or .svg for a flame graph, .pb.gz for pprof, or .folded for collapsed stacks",
			path, ending);
	*out = fallback;
	return 0;
}

int format_check_counted(const char *path, struct column counted, struct error *err)
{
	static const char *const for_compilers[] = { ".pgo", NULL };
	bool is_memory = column_is_bytes(counted) || heap_column_of(counted) != HEAP_COLUMN_COUNT;

	if (is_memory && find_ending(path, for_compilers))
		return error_usage(
			err, -EINVAL,
			"%s: a compiler needs CPU time in a .pgo file, and this profile counts memory; use .pb.gz",
			path);
	return 0;
}

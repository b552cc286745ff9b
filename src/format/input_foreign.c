#include "format/input_foreign.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>

#include "base/cursor.h"

#define TAG_MESSAGE_1 0x0a
#define TAG_MESSAGE_2 0x12
#define TAR_MAGIC_OFFSET 257
#define SNIFFED_BYTES 4096
#define SNIFFED_LINES 12
#define MAGIC(bytes) bytes, sizeof(bytes) - 1
#define COLLAPSE_WITH(tool) "; collapse it first, with " tool
#define BURIED_JSON "JSON with other text before it; remove that text"

struct sign {
	const char *glob, *refusal;
};

static const struct {
	const char *magic;
	size_t len;
	const char *refusal;
	size_t offset;
} magics[] = {
	{ MAGIC("PERFILE2"), "perf.data; run perf script -i FILE | hostprof report", 0 },
	{ MAGIC("FLR\0"), "a JFR recording; convert it to collapsed stacks with jfrconv", 0 },
	{ MAGIC("\177ELF"), "a program, and not a profile", 0 },
	{ MAGIC("\x1f\x8b"), "gzipped twice; pipe it through zcat", 0 },
	{ MAGIC("\x28\xb5\x2f\xfd"), "compressed with zstd; pipe it through zstdcat", 0 },
	{ MAGIC("\3757zXZ"), "compressed with xz; pipe it through xzcat", 0 },
	{ MAGIC("BZh91AY"), "compressed with bzip2; pipe it through bzcat", 0 },
	{ MAGIC("PK\3\4"), "a zip archive; unpack it first", 0 },
	{ MAGIC("ustar\0"), "a tar archive; unpack it first", TAR_MAGIC_OFFSET },
	{ MAGIC("ustar  \0"), "a tar archive; unpack it first", TAR_MAGIC_OFFSET },
	{ MAGIC("\x89PNG"), "a picture; " INPUT_READABLE, 0 },
	{ MAGIC("%PDF-"), "a PDF document; " INPUT_READABLE, 0 },
};

/* For each of the first lines. A banner that may stand above collapsed stacks is no sign. */
static const struct sign line_signs[] = {
	{ "<[?]xml *", "XML or SVG; " INPUT_READABLE },
	{ "<svg xmlns*", "XML or SVG; " INPUT_READABLE },
	{ "<![Dd][Oo][Cc][Tt][Yy][Pp][Ee] *", "a web page; " INPUT_READABLE },
	{ "<html*>", "a web page; " INPUT_READABLE },
	{ "Analysis of sampling * every *",
	  "the output of macOS sample" COLLAPSE_WITH("inferno-collapse-sample") },
	{ "Date/Time:  *", "a report of macOS sample or spindump; " INPUT_READABLE },
	{ "CPU *ID *FUNCTION:NAME", "the output of DTrace" COLLAPSE_WITH("stackcollapse.pl") },
	{ "@*\\[", "the output of bpftrace" COLLAPSE_WITH("stackcollapse-bpftrace.pl") },
	{ "Full thread dump *:", "a thread dump" COLLAPSE_WITH("stackcollapse-jstack.pl") },
	{ "Function Stack,CPU Time*", "a CSV of VTune" COLLAPSE_WITH("inferno-collapse-vtune") },
	{ "Level,Function Name,*",
	  "a CSV of Visual Studio" COLLAPSE_WITH("inferno-collapse-vsprof") },
	{ "* Time and Allocation Profiling Report *",
	  "a profile of GHC" COLLAPSE_WITH("inferno-collapse-ghcprof") },
	{ "# Samples: * of event*", "the output of perf report; use perf script instead" },
	{ "# callgrind format", "a callgrind profile; " INPUT_READABLE },
	{ "creator: xdebug *", "a callgrind profile; " INPUT_READABLE },
	{ "{\"nodes\":*", BURIED_JSON },
	{ "\"nodes\": \\[", BURIED_JSON },
	{ "Flat profile:", "the output of gprof; " INPUT_READABLE },
	{ "v[0-9]-version,*", "the log of node --prof; record with node --cpu-prof instead" },
};

/* For the start of JSON, without its blanks. */
static const struct sign json_signs[] = {
	{ "*\"traceEvents\":\\[*", "JSON of trace events; " INPUT_READABLE },
	{ "\\[{*\"ph\":*", "JSON of trace events; " INPUT_READABLE },
	{ "\\[*", "a JSON array; " INPUT_READABLE },
	{ "{\"meta\":{*", "JSON for the Firefox Profiler; " INPUT_READABLE },
	{ "*\"$schema\":\"https://www.speedscope.app/*", "JSON for speedscope; " INPUT_READABLE },
	{ "{\"snapshot\":{*", "JSON of a heap snapshot; " INPUT_READABLE },
	{ "{\"head\":{*\"selfSize\":*", "JSON of a .heapprofile; " INPUT_READABLE },
};

static int refuse(struct error *err, const char *refusal)
{
	return error_set(err, -EINVAL, "this is %s", refusal);
}

/* Its first message holds messages, a resource and a scope, where that of pprof holds numbers. */
static bool is_otlp(const uint8_t *head, size_t len)
{
	struct cursor cur = cursor_over(head, len);

	if (cursor_uleb(&cur) != TAG_MESSAGE_1 || !cursor_uleb(&cur) ||
	    cursor_uleb(&cur) != TAG_MESSAGE_1)
		return false;
	cursor_skip(&cur, cursor_uleb(&cur));
	return cursor_uleb(&cur) == TAG_MESSAGE_2;
}

int input_refuse_bytes(const uint8_t *head, size_t len, struct error *err)
{
	for (size_t i = 0; i < ARRAY_SIZE(magics); i++) {
		if (len >= magics[i].offset + magics[i].len &&
		    memcmp(head + magics[i].offset, magics[i].magic, magics[i].len) == 0)
			return refuse(err, magics[i].refusal);
	}
	return is_otlp(head, len) ? refuse(err, "OTLP; " INPUT_READABLE) : 0;
}

static bool is_blank(char c)
{
	return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

/* Returns the length of out. */
static size_t squeeze(const char *head, size_t len, char out[SNIFFED_BYTES + 1])
{
	size_t kept = 0;

	for (size_t i = 0; i < len && head[i] && kept < SNIFFED_BYTES; i++) {
		if (!is_blank(head[i]))
			out[kept++] = head[i];
	}
	out[kept] = '\0';
	return kept;
}

bool input_is_json(const char *head, size_t len)
{
	char text[SNIFFED_BYTES + 1];
	size_t kept = squeeze(head, len, text), openers = strspn(text, "[{");

	if (!kept || !openers || text[openers] == '"')
		return openers > 0;
	/* Only numbers, or nothing. A line of collapsed stacks would end in its count. */
	return strspn(text, "[]{},-.0123456789") == kept &&
	       (strchr(text, ',') || strchr("]}", text[kept - 1]));
}

static int try_signs(const struct sign *signs, size_t count, const char *text, struct error *err)
{
	for (size_t i = 0; i < count; i++) {
		if (fnmatch(signs[i].glob, text, 0) == 0)
			return refuse(err, signs[i].refusal);
	}
	return 0;
}

int input_refuse_text(const char *head, size_t len, struct error *err)
{
	char text[SNIFFED_BYTES + 1], *rest = text;
	int rc = 0;

	if (input_is_json(head, len)) {
		squeeze(head, len, text);
		return try_signs(json_signs, ARRAY_SIZE(json_signs), text, err);
	}
	memcpy(text, head, MIN(len, SNIFFED_BYTES));
	text[MIN(len, SNIFFED_BYTES)] = '\0';
	for (size_t i = 0; rc == 0 && rest && i < SNIFFED_LINES; i++) {
		char *line = strsep(&rest, "\n");

		for (size_t end = strlen(line); end && is_blank(line[end - 1]);)
			line[--end] = '\0';
		rc = try_signs(line_signs, ARRAY_SIZE(line_signs), line + strspn(line, " \t"), err);
	}
	return rc;
}

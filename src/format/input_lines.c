#include "format/input_lines.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/utf8.h"

static int visit(struct input_lines *lines, const char *line, size_t len, struct error *err)
{
	size_t mark = strlen(UTF8_BOM);

	lines->number++;
	/* On any line, since files get joined with cat. */
	if (len < mark || memcmp(line, UTF8_BOM, mark) != 0)
		mark = 0;
	return lines->visit(lines->context, line + mark, len - mark, err);
}

int input_lines_finish(struct input_lines *lines, struct error *err)
{
	size_t len = lines->partial.count;

	lines->partial.count = 0;
	return len ? visit(lines, lines->partial.items, len, err) : 0;
}

int input_lines_feed(struct input_lines *lines, const char *text, size_t len, struct error *err)
{
	for (const char *at = text, *end = text + len; at < end;) {
		const char *newline = memchr(at, '\n', (size_t)(end - at));
		size_t piece = (size_t)((newline ?: end) - at);

		if (lines->partial.count + piece > INPUT_MAX_LINE_BYTES)
			return error_set(err, -E2BIG,
					 "line %" PRIu64 " is longer than the limit of %zu MiB",
					 lines->number + 1, INPUT_MAX_LINE_BYTES / MIB);
		if (!newline || lines->partial.count) {
			vector_reserve(&lines->partial, lines->partial.count + piece);
			memcpy(lines->partial.items + lines->partial.count, at, piece);
			lines->partial.count += piece;
		}
		if (!newline)
			break;

		int rc = lines->partial.count ? input_lines_finish(lines, err)
					      : visit(lines, at, piece, err);
		if (rc < 0)
			return rc;
		at = newline + 1;
	}
	return 0;
}

void input_lines_done(struct input_lines *lines)
{
	vector_done(&lines->partial);
}

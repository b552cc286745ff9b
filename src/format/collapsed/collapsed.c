#include "format/collapsed/collapsed.h"

#include <string.h>

#include "base/intern.h"
#include "base/utf8.h"
#include "format/collapsed/count.h"

#define COUNT_BYTES (2 * COLLAPSED_COUNT_BYTES)

/* It borrows the frames of a stack. Its two ends may need other texts than their frames have. */
struct line {
	struct frame_path frames;
	size_t depth;
	uint32_t first_text, last_text;
	uint64_t count, count_before;
};

struct document {
	const struct profile_info *info;
	struct intern texts;
	VECTOR(uint32_t) text_of_frame;
	VECTOR(struct line) lines;
};

static uint32_t add_text(struct document *doc, const char *text)
{
	return intern_add(&doc->texts, text, strlen(text));
}

static const char *text_of(const struct document *doc, uint32_t text_id)
{
	return intern_get(&doc->texts, text_id).bytes;
}

char *collapsed_frame_text(struct caption caption)
{
	char *text = xasprintf("%s%s", caption.text, frame_styles[caption.kind].suffix);

	for (char *at = text; (at = strchr(at, ';'));)
		*at = ':';
	return text;
}

static uint32_t add_frame(struct document *doc, struct caption caption)
{
	AUTO(free) char *text = collapsed_frame_text(caption);

	return add_text(doc, text);
}

static uint32_t with_underscore_at(struct document *doc, const char *text, const char *place)
{
	AUTO(free) char *copy = xstrdup(text);

	copy[place - text] = '_';
	return add_text(doc, copy);
}

/* Readers take a line that starts with '#' for a comment, and drop a byte order mark. */
static uint32_t as_first(struct document *doc, uint32_t text_id)
{
	const char *text = text_of(doc, text_id);
	const char *start = text + strspn(text, " ");

	if (strncmp(text, UTF8_BOM, strlen(UTF8_BOM)) == 0) {
		AUTO(free) char *unmarked = xasprintf("_%s", text + strlen(UTF8_BOM));

		return add_text(doc, unmarked);
	}
	return *start == '#' ? with_underscore_at(doc, text, start) : text_id;
}

/* "worker 1" would give "worker 1 25", which is how a diff has its two counts. */
static uint32_t as_last(struct document *doc, uint32_t text_id)
{
	const char *text = text_of(doc, text_id);
	const char *space = strrchr(text, ' ');
	struct decimal count;

	if (!space || (space[1 + strspn(space + 1, "+-.0123456789")] != '\0' &&
		       collapsed_count_parse(space + 1, strlen(space + 1), &count) != COUNT_OK))
		return text_id;
	return with_underscore_at(doc, text, space);
}

static void add_stack(struct document *doc, struct stack stack)
{
	const uint32_t *texts = doc->text_of_frame.items;
	struct line line = { .frames = stack.frames,
			     .depth = MAX(stack.depth, 1),
			     .count = stack.count,
			     .count_before = stack.count_before };

	if (!line.count && !line.count_before)
		return;
	line.first_text = as_first(doc, stack.depth ? texts[frame_path_at(stack.frames, 0)]
						    : add_text(doc, "[unknown]"));
	line.last_text =
		as_last(doc, line.depth > 1 ? texts[frame_path_at(stack.frames, line.depth - 1)]
					    : line.first_text);
	vector_push(&doc->lines, line);
}

static uint32_t text_at(const struct document *doc, const struct line *line, size_t place)
{
	if (place == line->depth - 1)
		return line->last_text;
	return place ? doc->text_of_frame.items[frame_path_at(line->frames, place)]
		     : line->first_text;
}

static size_t shared_depth(const struct document *doc, const struct line *a, const struct line *b)
{
	size_t shared = 0;

	while (shared < MIN(a->depth, b->depth) &&
	       text_at(doc, a, shared) == text_at(doc, b, shared))
		shared++;
	return shared;
}

/* Any order will do that brings equal stacks together. */
static int compare_stacks(const void *left, const void *right, void *doc)
{
	const struct line *a = left, *b = right;

	if (a->depth != b->depth)
		return COMPARE(a->depth, b->depth);
	if (a->last_text != b->last_text)
		return COMPARE(a->last_text, b->last_text);

	size_t shared = shared_depth(doc, a, b);

	return shared == a->depth ? 0 : COMPARE(text_at(doc, a, shared), text_at(doc, b, shared));
}

/* Stacks that differ only in labels or addresses have one text. */
static void merge_equal_lines(struct document *doc)
{
	struct line *lines = doc->lines.items;
	size_t kept = 0;

	qsort_r(lines, doc->lines.count, sizeof(*lines), compare_stacks, doc);
	for (size_t i = 0; i < doc->lines.count; i++) {
		if (!kept || compare_stacks(&lines[kept - 1], &lines[i], doc) != 0) {
			lines[kept++] = lines[i];
			continue;
		}
		lines[kept - 1].count += lines[i].count;
		lines[kept - 1].count_before += lines[i].count_before;
	}
	doc->lines.count = kept;
}

static char *format_counts(const struct document *doc, const struct line *line,
			   char text[COUNT_BYTES])
{
	char *at = text;

	if (doc->info->is_diff) {
		at += strlen(collapsed_count_format(line->count_before, doc->info->decimals, at));
		*at++ = ' ';
	}
	collapsed_count_format(line->count, doc->info->decimals, at);
	return text;
}

/* Yields the bytes of a line without building it. */
struct line_reader {
	const struct line *line;
	size_t next_frame;
	const char *rest;
	char count[COUNT_BYTES];
};

static unsigned char next_byte(const struct document *doc, struct line_reader *reader)
{
	if (*reader->rest)
		return (unsigned char)*reader->rest++;

	size_t frame = reader->next_frame++;
	if (frame < reader->line->depth) {
		reader->rest = text_of(doc, text_at(doc, reader->line, frame));
		return ';';
	}
	if (frame > reader->line->depth)
		return '\0';
	reader->rest = format_counts(doc, reader->line, reader->count);
	return ' ';
}

static int compare_lines(const void *left, const void *right, void *document)
{
	const struct line *a = left, *b = right;
	size_t shared = shared_depth(document, a, b);
	struct line_reader reader_a = { .line = a, .next_frame = shared, .rest = "" };
	struct line_reader reader_b = { .line = b, .next_frame = shared, .rest = "" };
	unsigned char byte_a, byte_b;

	do {
		byte_a = next_byte(document, &reader_a);
		byte_b = next_byte(document, &reader_b);
	} while (byte_a && byte_a == byte_b);
	return COMPARE(byte_a, byte_b);
}

static void write_line(const struct document *doc, const struct line *line, FILE *out)
{
	char counts[COUNT_BYTES];

	for (size_t i = 0; i < line->depth; i++) {
		fputs_unlocked(text_of(doc, text_at(doc, line, i)), out);
		fputc_unlocked(i + 1 < line->depth ? ';' : ' ', out);
	}
	fputs_unlocked(format_counts(doc, line, counts), out);
	fputc_unlocked('\n', out);
}

void collapsed_write(const struct profile *profile, FILE *out)
{
	struct document doc = { .info = profile_info(profile) };
	struct captions captions;

	captions_init(&captions, profile);
	vector_reserve(&doc.text_of_frame, captions.of_frame.count);
	vector_for_each(id, &captions.of_frame)
		vector_push(&doc.text_of_frame, add_frame(&doc, captions_get(&captions, *id)));
	captions_done(&captions);

	vector_reserve(&doc.lines, profile_stack_count(profile));
	for (uint32_t id = 0; id < profile_stack_count(profile); id++)
		add_stack(&doc, profile_stack(profile, id));
	merge_equal_lines(&doc);

	qsort_r(doc.lines.items, doc.lines.count, sizeof(struct line), compare_lines, &doc);
	for (size_t i = 0; i < doc.lines.count && !ferror(out); i++)
		write_line(&doc, &doc.lines.items[i], out);

	vector_done(&doc.lines);
	vector_done(&doc.text_of_frame);
	intern_done(&doc.texts);
}

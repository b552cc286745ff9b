#include "format/collapsed/read.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>

#include "base/intern.h"
#include "format/collapsed/count.h"
#include "format/input_lines.h"
#include "format/view/captions.h"
#include "profile/counts.h"
#include "profile/waits.h"

#define HEX_DIGITS "0123456789abcdef"
/* So many strays, if they also outnumber the stacks, mean another kind of file. */
#define MANY_STRAYS 10
#define STRAYS_TO_GIVE_UP 10000

struct span {
	const char *start, *end;
};

struct collapsed_reader {
	struct profile *profile;
	struct collapsed_notes *notes;
	struct input_lines lines;
	struct intern texts;
	VECTOR(uint32_t) frame_of_text;
	struct frame_ids stack;
	VECTOR(char) stack_text; /* that stack was made from */
	uint64_t total;
	uint64_t stack_lines, two_count_lines, perf_script_lines;
	bool has_callers; /* any text may have a line that ends in a number */
};

static size_t length(struct span span)
{
	return (size_t)(span.end - span.start);
}

static bool is_blank(char c)
{
	return c == ' ' || c == '\t' || c == '\r';
}

static struct span trim(struct span span)
{
	while (span.start < span.end && is_blank(span.start[0]))
		span.start++;
	while (span.start < span.end && is_blank(span.end[-1]))
		span.end--;
	return span;
}

static struct span last_word(struct span span)
{
	struct span word = { span.end, span.end };

	while (word.start > span.start && !is_blank(word.start[-1]))
		word.start--;
	return word;
}

/* "libfoo.so+0x1a0" */
static bool is_place(const char *name)
{
	const char *plus = strrchr(name, '+');

	return plus && strncmp(plus, "+0x", 3) == 0 && plus[3] &&
	       !plus[3 + strspn(plus + 3, HEX_DIGITS)];
}

static enum frame_kind cut_suffix(char *name, size_t len)
{
	for (enum frame_kind kind = 0; kind < FRAME_KIND_COUNT; kind++) {
		const char *suffix = frame_styles[kind].suffix;
		size_t name_len = len - strlen(suffix);

		if (suffix[0] && len > strlen(suffix) && strcmp(name + name_len, suffix) == 0) {
			name[name_len] = '\0';
			return kind;
		}
	}
	return FRAME_NATIVE;
}

/* From malloc(). */
static char *name_of(struct span text)
{
	char *name = xzalloc(length(text) + 1);

	for (size_t i = 0; i < length(text); i++)
		name[i] = (char)(text.start[i] ? text.start[i] : '?');
	return name;
}

/* Only its place tells a waker's thread from a function. */
static uint32_t add_thread(struct profile *profile, struct span text)
{
	AUTO(free) char *name = name_of(text);

	if (profile_marker_named(name) == MARKER_INTERRUPT)
		return profile_marker(profile, MARKER_INTERRUPT);
	return profile_intern_frame(profile, (struct frame){ .name = name, .kind = FRAME_ROOT });
}

static uint32_t add_frame(struct profile *profile, struct span text)
{
	AUTO(free) char *name = name_of(text);
	struct frame frame = { .name = name, .kind = cut_suffix(name, length(text)) };
	enum marker marker = profile_marker_named(name);

	if (frame.kind == FRAME_NATIVE && marker != MARKER_NONE)
		return profile_marker(profile, marker);
	frame.unnamed = is_place(name);
	return profile_intern_frame(profile, frame);
}

/*
 * Files are mostly sorted, so a stack starts as the one before did. Keeps those frames, which
 * saves looking them up, and returns where the others start.
 */
static const char *keep_shared_frames(struct collapsed_reader *reader, struct span stack)
{
	size_t common = MIN(length(stack), reader->stack_text.count), shared = 0;

	reader->stack.count = 0;
	vector_reserve(&reader->stack_text, length(stack));
	for (const char *end; (end = memchr(stack.start + shared, ';', common - shared));) {
		size_t len = (size_t)(end - stack.start) + 1 - shared;

		if (memcmp(stack.start + shared, reader->stack_text.items + shared, len) != 0)
			break;
		shared += len;
		reader->stack.count++;
	}
	memcpy(reader->stack_text.items + shared, stack.start + shared, length(stack) - shared);
	reader->stack_text.count = length(stack);
	return stack.start + shared;
}

/* The one that follows those in reader->stack. */
static uint32_t next_frame(struct collapsed_reader *reader, struct span text)
{
	struct stack start = { frame_path_over(reader->stack.items), .depth = reader->stack.count };

	if (waits_expects_thread(reader->profile, start))
		return add_thread(reader->profile, text);

	uint32_t id = intern_add(&reader->texts, text.start, length(text));
	if (id == reader->frame_of_text.count)
		vector_push(&reader->frame_of_text, add_frame(reader->profile, text));
	return reader->frame_of_text.items[id];
}

static int split_frames(struct collapsed_reader *reader, struct span stack, struct error *err)
{
	for (const char *at = keep_shared_frames(reader, stack); at < stack.end;) {
		const char *semicolon = memchr(at, ';', (size_t)(stack.end - at));
		struct span text = { at, semicolon ? semicolon : stack.end };

		if (reader->stack.count == COLLAPSED_MAX_DEPTH)
			return error_set(err, -E2BIG,
					 "the stack is deeper than the limit of %d frames",
					 COLLAPSED_MAX_DEPTH);
		vector_push(&reader->stack, next_frame(reader, text));
		at = semicolon ? semicolon + 1 : stack.end;
	}
	if (!reader->stack.count)
		vector_push(&reader->stack, profile_marker(reader->profile, MARKER_UNKNOWN));
	return 0;
}

/* Brings the count and the profile to the finer unit of the two, and adds to the total. */
static bool admit_count(struct collapsed_reader *reader, struct decimal *count)
{
	unsigned int decimals = profile_info(reader->profile)->decimals;

	if (count->decimals > decimals) {
		struct profile_info info = *profile_info(reader->profile);
		uint64_t factor = counts_power_of_ten(count->decimals - decimals);

		if (!counts_multiply(&reader->total, factor))
			return false;
		profile_multiply_counts(reader->profile, factor);
		decimals = info.decimals = count->decimals;
		profile_set_info(reader->profile, &info);
	}
	if (count->is_rounded && !reader->notes->first_rounded_line)
		reader->notes->first_rounded_line = reader->lines.number;
	return counts_multiply(&count->units, counts_power_of_ten(decimals - count->decimals)) &&
	       counts_add(&reader->total, count->units);
}

static int add_stack(struct collapsed_reader *reader, struct span stack, struct decimal count,
		     struct error *err)
{
	struct span word = last_word(stack);
	struct decimal other;
	int rc = split_frames(reader, stack, err);

	if (rc < 0)
		return rc;
	if (!admit_count(reader, &count))
		return counts_refuse(err);
	if (count.units)
		profile_add(reader->profile, &reader->stack, count.units);
	reader->stack_lines++;
	reader->has_callers |= reader->stack.count > 1;
	if (word.start > stack.start &&
	    collapsed_count_parse(word.start, length(word), &other) == COUNT_OK)
		reader->two_count_lines++;
	return 0;
}

/* "ffffffff8103ce3b native_safe_halt ([kernel.kallsyms])", or a sample's "8.250000: ". */
static bool is_from_perf_script(struct span line)
{
	char head[128];

	snprintf(head, sizeof(head), "%.*s", (int)MIN(length(line), sizeof(head)), line.start);

	size_t address_len = strspn(head, HEX_DIGITS);
	if (address_len >= 3 && head[address_len] == ' ' && line.end[-1] == ')')
		return true;
	for (const char *point = head; (point = strchr(point, '.')); point++) {
		size_t digits = strspn(point + 1, "0123456789");

		if (digits >= 6 && point[1 + digits] == ':')
			return true;
	}
	return false;
}

static int refuse_other_text(const struct collapsed_reader *reader, struct error *err)
{
	if (reader->perf_script_lines > reader->notes->skipped / 2)
		return error_set(
			err, -EINVAL,
			"this is the output of perf script, but no sample starts with its comm and tid; run perf script without -F");
	return error_set(err, -EINVAL,
			 "neither pprof nor collapsed stacks: line %" PRIu64
			 "%s not of the form 'main;work 12'",
			 reader->notes->skipped_lines[0],
			 reader->notes->skipped > 1 ? " and most others are" : " is");
}

static void skip(struct collapsed_reader *reader, struct span line)
{
	struct collapsed_notes *notes = reader->notes;

	if (notes->skipped < COLLAPSED_NOTED_LINES)
		notes->skipped_lines[notes->skipped] = reader->lines.number;
	notes->skipped++;
	reader->perf_script_lines += is_from_perf_script(line);
}

/* Its first line may end in a number, and pass for a stack. */
static bool is_head_of_go_text(struct span line)
{
	static const char *const heads[] = { "* profile: total [0-9]*", "heap profile: *",
					     "--- mutex:", "--- contention:",
					     "goroutine [0-9]* \\[*]:" };
	AUTO(free) char *text = xstrndup(line.start, length(line));

	for (size_t i = 0; i < ARRAY_SIZE(heads); i++) {
		if (fnmatch(heads[i], text, 0) == 0)
			return true;
	}
	return false;
}

static int read_line(struct collapsed_reader *reader, struct span whole, struct error *err)
{
	struct span line = trim(whole);
	if (!length(line) || line.start[0] == '#')
		return 0;
	if (!reader->stack_lines && !reader->notes->skipped && is_head_of_go_text(line))
		return error_set(
			err, -EINVAL,
			"this is a Go profile as text; fetch it again without ?debug=, to get pprof");

	struct span word = last_word(line);
	struct span stack = trim((struct span){ line.start, word.start });
	struct decimal count;
	enum count_verdict verdict = collapsed_count_parse(word.start, length(word), &count);
	int shown = (int)MIN(length(word), 40);

	/* " 12" is how some tools write samples without frames. */
	if (verdict == COUNT_NO_NUMBER || (!length(stack) && word.start != whole.start + 1)) {
		skip(reader, line);
		return 0;
	}
	if (verdict == COUNT_NEGATIVE)
		return error_set(
			err, -EINVAL,
			"the count %.*s is negative; to compare profiles, give both to hostprof diff",
			shown, word.start);
	if (verdict == COUNT_HAS_COMMA)
		return error_set(
			err, -EINVAL,
			"the comma in the count %.*s is ambiguous; write counts as 1234 or 1.234",
			shown, word.start);
	return verdict == COUNT_OK ? add_stack(reader, stack, count, err) : counts_refuse(err);
}

static int visit_line(void *context, const char *line, size_t len, struct error *err)
{
	struct collapsed_reader *reader = context;
	int rc = read_line(reader, (struct span){ line, line + len }, err);

	if (rc < 0)
		return error_wrap(err, rc, "line %" PRIu64, reader->lines.number);
	if (reader->notes->skipped > MAX(STRAYS_TO_GIVE_UP, reader->stack_lines))
		return refuse_other_text(reader, err);
	return 0;
}

struct collapsed_reader *collapsed_reader_new(struct profile *profile,
					      struct collapsed_notes *notes)
{
	struct collapsed_reader *reader = xzalloc(sizeof(*reader));

	*notes = (struct collapsed_notes){ 0 };
	*reader = (struct collapsed_reader){ .profile = profile,
					     .notes = notes,
					     .lines = { .visit = visit_line, .context = reader } };
	return reader;
}

void collapsed_reader_free(struct collapsed_reader *reader)
{
	input_lines_done(&reader->lines);
	intern_done(&reader->texts);
	vector_done(&reader->frame_of_text);
	vector_done(&reader->stack);
	vector_done(&reader->stack_text);
	free(reader);
}

int collapsed_reader_feed(struct collapsed_reader *reader, const char *text, size_t len,
			  struct error *err)
{
	return input_lines_feed(&reader->lines, text, len, err);
}

int collapsed_reader_finish(struct collapsed_reader *reader, struct error *err)
{
	int rc = input_lines_finish(&reader->lines, err);
	uint64_t skipped = reader->notes->skipped, stacks = reader->stack_lines;

	if (rc < 0)
		return rc;
	if (skipped > stacks &&
	    (!reader->has_callers || skipped >= MANY_STRAYS || reader->perf_script_lines > stacks))
		return refuse_other_text(reader, err);
	if (!stacks)
		return error_set(err, -ENODATA, "it is empty: there are no stacks in it");
	/* A name may end in a number, as "worker 1" does, but hardly on every line. */
	if (reader->two_count_lines == stacks)
		return error_set(
			err, -EINVAL,
			"every line has two counts, so this is a diff and not a profile; use the two profiles that it was made from");

	enum quantity quantity = waits_guess_quantity(reader->profile);

	if (quantity_has_waits(quantity))
		waits_recount(reader->profile, quantity);
	return 0;
}

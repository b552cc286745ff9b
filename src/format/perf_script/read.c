#include "format/perf_script/read.h"

#include <inttypes.h>
#include <string.h>

#include "base/utf8.h"
#include "format/input_clock.h"
#include "format/input_lines.h"
#include "format/perf_script/frames.h"
#include "profile/counts.h"

#define SNIFFED_LINES 300 /* a file may start amid a stack, or with perf's warnings */
#define STRAYS_TO_GIVE_UP 10000
#define EVENT_MODIFIERS "ukhIGHpPSDWebR"
#define SAMPLES "samples"

struct line_buffer {
	char *items; /* as in VECTOR() */
	size_t count, capacity;
};

struct sample {
	enum {
		NO_SAMPLE,
		WANTED,
		UNWANTED
	} state;
	uint32_t root, labels_id, tid;
	uint64_t time_us, period;
	bool has_own_frame; /* from its head, which counts only if no others follow */
};

struct perf_script_reader {
	struct profile *profile;
	struct perf_script_notes *notes;
	const char *wanted_event; /* or NULL */
	bool counts_samples, lacks_times;
	struct input_lines lines;
	struct line_buffer line;
	struct sample sample;
	struct frame_ids stack; /* leaf first */
	uint64_t samples, total;
	struct time_range range;
};

/* As line.h wants it. */
static const char *clean_line(struct line_buffer *buffer, const char *line, size_t len)
{
	while (len && (line[len - 1] == ' ' || line[len - 1] == '\t' || line[len - 1] == '\r'))
		len--;

	char *text = memcpy(vector_reserve(buffer, len + 1), line, len);

	for (char *at = text; (at = memchr(at, '\0', len - (size_t)(at - text)));)
		*at = '?';
	text[len] = '\0';
	return text;
}

bool perf_script_is_likely(const char *head, size_t len)
{
	struct line_buffer buffer = { 0 };
	bool is_likely = false, follows_head = false, has_header = false;
	size_t lines = 0;

	for (const char *at = head, *end = head + len;
	     at < end && !is_likely && lines < SNIFFED_LINES;) {
		const char *line_end = memchr(at, '\n', (size_t)(end - at)) ?: end;
		const char *line = clean_line(&buffer, at, (size_t)(line_end - at));
		struct perf_script_frame frame;
		struct perf_script_head fields;

		at = line_end + (line_end < end);
		has_header |= strncmp(line, "# captured on", strlen("# captured on")) == 0;
		if (!line[0] || line[0] == '#')
			continue;
		lines++;
		/* "main 12" is a head too, but then no frame follows. */
		is_likely = follows_head && perf_script_parse_frame(line, &frame) &&
			    (frame.dso.len || strncmp(line, "\t ", 2) == 0 ||
			     frame.address.len == PERF_SCRIPT_ADDRESS_DIGITS);
		follows_head = perf_script_parse_head(line, &fields) &&
			       !memchr(fields.comm.start, ';', fields.comm.len);
		is_likely |= follows_head && fields.has_time && fields.event.len;
	}
	vector_done(&buffer);
	return is_likely || (has_header && !lines);
}

/* Without modifiers, as in "cycles:u", which do not change what is counted. */
static size_t plain_event_len(const char *event)
{
	const char *colon = strrchr(event, ':');

	return colon && !colon[1 + strspn(colon + 1, EVENT_MODIFIERS)] ? (size_t)(colon - event)
								       : strlen(event);
}

static bool is_event(const char *event, const char *name)
{
	return strcmp(event, name) == 0 ||
	       (strlen(name) == plain_event_len(event) && strncmp(event, name, strlen(name)) == 0);
}

static bool is_clock(const char *event)
{
	return is_event(event, "cpu-clock") || is_event(event, "task-clock");
}

/* The first sample decides, since the columns cannot change once there are stacks. */
static void describe_counts(struct perf_script_reader *reader, bool has_period)
{
	const char *event = reader->notes->event;
	AUTO(free) char *plain = xstrndup(event, plain_event_len(event));
	struct profile_info info = { .event = event[0] ? event : NULL,
				     .counted = column_of(QUANTITY_SAMPLES) };

	reader->counts_samples |= !has_period;
	if (!reader->counts_samples) {
		info.columns[0] = info.counted;
		info.counted = is_clock(event)
				       ? (struct column){ .type = "cpu", .unit = "nanoseconds" }
				       : (struct column){ .type = plain[0] ? plain : "events",
							  .unit = "count" };
		info.columns[1] = info.counted;
		info.column_count = 2;
		info.counted_column = 1;
	}
	profile_set_info(reader->profile, &info);
}

static bool wants(struct perf_script_reader *reader, const struct perf_script_head *head)
{
	struct perf_script_notes *notes = reader->notes;
	const char *wanted = reader->wanted_event;
	char event[sizeof(notes->event)] = "";

	if (head->event.len)
		memcpy(event, head->event.start, head->event.len);
	utf8_make_printable(event, head->event.len);

	bool is_chosen =
		wanted ? is_event(event, wanted) || (is_clock(event) && strcmp(wanted, "cpu") == 0)
		       : !reader->samples || strcmp(event, notes->event) == 0;

	if (is_chosen && !reader->samples) {
		memcpy(notes->event, event, sizeof(event));
		describe_counts(reader, head->has_period);
	}
	if (is_chosen)
		return true;
	if (!notes->other_samples++)
		memcpy(notes->other_event, event, sizeof(event));
	return false;
}

/* perf's COMM is the thread's name, which is the process's unless the program has changed it. */
static uint32_t intern_labels(struct profile *profile, const struct perf_script_head *head)
{
	AUTO(free) char *comm = xstrndup(head->comm.start, head->comm.len);
	const struct label labels[] = { { .key = LABEL_PROCESS, .text = comm },
					{ .key = LABEL_THREAD, .text = comm },
					{ .key = LABEL_PID, .number = head->pid } };

	return profile_intern_labels(profile, labels, ARRAY_SIZE(labels) - !head->pid);
}

static void begin_sample(struct perf_script_reader *reader, const struct perf_script_head *head)
{
	struct perf_script_frame frame;

	reader->sample.state = UNWANTED;
	if (!head->is_sample || !wants(reader, head))
		return;
	reader->samples++;
	reader->lacks_times |= !head->has_time;
	reader->sample = (struct sample){
		.state = WANTED,
		.root = perf_script_root_frame(reader->profile, head->comm),
		.labels_id = intern_labels(reader->profile, head),
		.tid = head->tid,
		.time_us = head->time_us,
		.period = head->has_period && !reader->counts_samples ? head->period : 1,
		.has_own_frame = perf_script_parse_frame(head->rest, &frame),
	};
	reader->stack.count = 0;
	if (reader->sample.has_own_frame)
		perf_script_add_frames(reader->profile, &frame, &reader->stack);
}

static int check_room(const struct perf_script_reader *reader, struct error *err)
{
	if (profile_is_full(reader->profile))
		return error_set(err, -E2BIG, "it has more stacks than fit in the memory limit");
	return 0;
}

static int end_sample(struct perf_script_reader *reader, struct error *err)
{
	struct sample sample = reader->sample;
	struct frame_ids *stack = &reader->stack;

	reader->sample.state = NO_SAMPLE;
	if (sample.state != WANTED)
		return 0;
	if (!counts_add(&reader->total, sample.period))
		return error_set(err, -EOVERFLOW, "the periods add up to more than 2^63 - 1");
	vector_push(stack, sample.root);
	for (size_t low = 0, high = stack->count - 1; low < high; low++, high--) {
		uint32_t frame = stack->items[low];

		stack->items[low] = stack->items[high];
		stack->items[high] = frame;
	}

	const int64_t values[] = { 1, (int64_t)sample.period };
	uint32_t id = profile_add_stack(reader->profile,
					(struct stack){ .frames = frame_path_over(stack->items),
							.depth = stack->count,
							.labels_id = sample.labels_id,
							.count = sample.period,
							.values = values });

	if (!reader->lacks_times)
		profile_add_moment(reader->profile, (struct moment){ .start_us = sample.time_us,
								     .value = sample.period,
								     .stack_id = id,
								     .tid = sample.tid });
	reader->range = time_range_union(reader->range,
					 (struct time_range){ sample.time_us, sample.time_us + 1 });
	return check_room(reader, err);
}

static int add_frame(struct perf_script_reader *reader, const struct perf_script_frame *frame,
		     struct error *err)
{
	if (reader->sample.state != WANTED)
		return 0;
	if (reader->sample.has_own_frame)
		reader->stack.count = 0;
	reader->sample.has_own_frame = false;
	perf_script_add_frames(reader->profile, frame, &reader->stack);
	if (reader->stack.count > PERF_SCRIPT_MAX_DEPTH)
		return error_set(err, -E2BIG, "the stack is deeper than the limit of %d frames",
				 PERF_SCRIPT_MAX_DEPTH);
	return check_room(reader, err);
}

/* What -F +srcline adds under a frame: "  cart.c:12" or "  libc.so.6[8d777]". */
static bool is_source_line(const char *line)
{
	return strspn(line, " ") == 2 && strpbrk(line, ":[");
}

static int read_line(struct perf_script_reader *reader, const char *line, struct error *err)
{
	bool is_in_sample = reader->sample.state != NO_SAMPLE;
	struct perf_script_frame frame;
	struct perf_script_head head;

	if (!line[0])
		return end_sample(reader, err);
	if (!(is_in_sample && line[0] == '\t') && line[0] != '#' &&
	    perf_script_parse_head(line, &head)) {
		int rc = end_sample(reader, err);

		begin_sample(reader, &head);
		return rc;
	}
	if (is_in_sample && perf_script_parse_frame(line, &frame))
		return add_frame(reader, &frame, err);
	if (line[0] != '#' && !(is_in_sample && is_source_line(line)) && !reader->notes->skipped++)
		reader->notes->first_skipped_line = reader->lines.number;
	return 0;
}

static int judge_strays(const struct perf_script_reader *reader, uint64_t allowed,
			struct error *err)
{
	if (reader->notes->skipped <= MAX(allowed, reader->lines.number / 2))
		return 0;
	return error_set(err, -EINVAL,
			 "it starts as the output of perf script, but line %" PRIu64
			 " and most others are no samples; run perf script without -F",
			 reader->notes->first_skipped_line);
}

static int visit_line(void *context, const char *line, size_t len, struct error *err)
{
	struct perf_script_reader *reader = context;
	int rc = read_line(reader, clean_line(&reader->line, line, len), err);

	if (rc < 0)
		return error_wrap(err, rc, "line %" PRIu64, reader->lines.number);
	return judge_strays(reader, STRAYS_TO_GIVE_UP, err);
}

struct perf_script_reader *perf_script_reader_new(struct profile *profile, const char *sample_index,
						  struct perf_script_notes *notes)
{
	struct perf_script_reader *reader = xzalloc(sizeof(*reader));
	bool counts_samples = sample_index && strcmp(sample_index, SAMPLES) == 0;

	*notes = (struct perf_script_notes){ 0 };
	*reader =
		(struct perf_script_reader){ .profile = profile,
					     .notes = notes,
					     .wanted_event = counts_samples ? NULL : sample_index,
					     .counts_samples = counts_samples,
					     .lines = { .visit = visit_line, .context = reader } };
	return reader;
}

void perf_script_reader_free(struct perf_script_reader *reader)
{
	input_lines_done(&reader->lines);
	vector_done(&reader->line);
	vector_done(&reader->stack);
	free(reader);
}

int perf_script_reader_feed(struct perf_script_reader *reader, const char *text, size_t len,
			    struct error *err)
{
	return input_lines_feed(&reader->lines, text, len, err);
}

int perf_script_reader_finish(struct perf_script_reader *reader, struct error *err)
{
	struct perf_script_notes *notes = reader->notes;
	int rc = input_lines_finish(&reader->lines, err) ?: end_sample(reader, err)
			 ?: judge_strays(reader, SNIFFED_LINES, err);

	if (rc < 0)
		return rc;
	if (!reader->samples && notes->other_samples)
		return error_usage(
			err, -EINVAL, "it has no event '%s'; --sample-index takes " SAMPLES "%s%s",
			reader->wanted_event, notes->other_event[0] ? ", or an event such as " : "",
			notes->other_event);
	if (!reader->samples)
		return error_set(err, -ENODATA, "it is empty: perf script printed no samples");
	if (reader->wanted_event)
		notes->other_samples = 0;
	if (reader->lacks_times)
		profile_drop_times(reader->profile);
	else
		input_clock_place(reader->profile, reader->range);
	return 0;
}

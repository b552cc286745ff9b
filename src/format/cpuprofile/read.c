#include "format/cpuprofile/read.h"

#include <ctype.h>
#include <jansson.h>
#include <string.h>

#include "base/table.h"
#include "base/utf8.h"
#include "format/input_clock.h"
#include "format/input_foreign.h"
#include "profile/counts.h"

#define MAX_DEPTH 4096 /* the profiler itself stops at 255 */
#define MAX_FRAMES (UINT64_C(64) << 20) /* of all distinct stacks */
#define MAX_PARSED_BYTES (2 * GIB)
#define MAX_EXACT 9e15 /* a double holds it, and as microseconds it fits in nanoseconds */
#define FILE_SCHEME "file://"
#define NONE UINT32_MAX

DEFINE_AUTO(json_t *, json_decref)

struct node {
	const json_t *json;
	uint32_t parent, frame, stack_id; /* each NONE if there is none, or none yet */
	uint64_t count;
};

struct reader {
	struct profile *profile;
	const json_t *top;
	VECTOR(struct node) nodes;
	struct table places; /* in nodes, by id */
	uint64_t total, frames;
	const char *fault; /* the first */
};

static void fail(struct reader *reader, const char *fault)
{
	if (!reader->fault)
		reader->fault = fault;
}

/* Jansson makes some 250 bytes of "{}", and cannot be given a budget for one call. */
static uint64_t estimate_parsed_bytes(const char *text, size_t len)
{
	static const uint16_t costs[256] = {
		['{'] = 256, ['['] = 160, [':'] = 96, [','] = 48, ['"'] = 24
	};
	uint64_t bytes = len;

	for (size_t i = 0; i < len; i++)
		bytes += costs[(uint8_t)text[i]];
	return bytes;
}

static bool get_number(const json_t *json, int64_t *out)
{
	double value = json_number_value(json);
	bool is_good = json_is_number(json) && value >= -MAX_EXACT && value <= MAX_EXACT;

	*out = is_good ? (int64_t)value : 0;
	return is_good;
}

/* Its place in nodes, or NONE. */
static uint32_t find_node(struct reader *reader, const json_t *json)
{
	int64_t id;
	const uint32_t *place = get_number(json, &id) ? table_find(&reader->places, &id) : NULL;

	if (!place)
		fail(reader, "it refers to a node that it lacks");
	return place ? *place : NONE;
}

static void add_nodes(struct reader *reader, const json_t *nodes)
{
	for (uint32_t i = 0; i < json_array_size(nodes) && !reader->fault; i++) {
		const json_t *json = json_array_get(nodes, i);
		int64_t id;
		bool added;

		if (!get_number(json_object_get(json, "id"), &id) ||
		    !json_is_object(json_object_get(json, "callFrame")))
			fail(reader, "a node lacks its id or its callFrame");
		*(uint32_t *)table_insert(&reader->places, &id, &added) = i;
		if (!added)
			fail(reader, "it gives one id to two nodes");
		vector_push(&reader->nodes, (struct node){ json, NONE, NONE, NONE, 0 });
	}
}

static void link_nodes(struct reader *reader, uint32_t parent, uint32_t child)
{
	if (reader->fault)
		return;

	struct node *node = &reader->nodes.items[child];

	if (node->parent != NONE && node->parent != parent)
		fail(reader, "a node has two parents");
	node->parent = parent;
}

/* One that was cut out of a trace names parents, and not children. */
static void link_tree(struct reader *reader)
{
	for (uint32_t i = 0; i < reader->nodes.count && !reader->fault; i++) {
		const json_t *children = json_object_get(reader->nodes.items[i].json, "children");
		const json_t *parent = json_object_get(reader->nodes.items[i].json, "parent");

		if (json_is_number(parent))
			link_nodes(reader, find_node(reader, parent), i);
		for (size_t at = 0; at < json_array_size(children); at++)
			link_nodes(reader, i, find_node(reader, json_array_get(children, at)));
	}
}

/* A profile may have hit counts alone. Where it has both, they leave some samples out. */
static void count_samples(struct reader *reader, const json_t *samples)
{
	reader->total = json_array_size(samples);
	for (size_t i = 0; i < json_array_size(samples) && !reader->fault; i++) {
		uint32_t place = find_node(reader, json_array_get(samples, i));

		if (place != NONE)
			reader->nodes.items[place].count++;
	}
	if (reader->total)
		return;
	vector_for_each(node, &reader->nodes) {
		const json_t *json = json_object_get(node->json, "hitCount");
		int64_t hits = 0;

		if ((json && !get_number(json, &hits)) ||
		    !counts_add(&reader->total, (uint64_t)hits))
			fail(reader, "a hitCount is negative, too large or no number");
		node->count = (uint64_t)hits;
	}
}

/* From malloc(). */
static char *path_of(const char *url)
{
	bool is_file = strncmp(url, FILE_SCHEME, strlen(FILE_SCHEME)) == 0;
	char *path = xstrdup(is_file ? url + strlen(FILE_SCHEME) : url), *out = path;

	for (const char *at = path; *at; at++) {
		if (is_file && at[0] == '%' && isxdigit((uint8_t)at[1]) &&
		    isxdigit((uint8_t)at[2])) {
			*out++ = (char)(strtol((char[]){ at[1], at[2], '\0' }, NULL, 16) ?: '?');
			at += 2;
		} else {
			*out++ = *at;
		}
	}
	*out = '\0';
	return path;
}

/* Named as when hostprof samples Node itself. What has no script is the engine's own. */
static uint32_t add_frame(struct profile *profile, const json_t *call_frame)
{
	const char *name = json_string_value(json_object_get(call_frame, "functionName")) ?: "";
	AUTO(free)
	char *path = path_of(json_string_value(json_object_get(call_frame, "url")) ?: "");
	struct frame frame = { .name = name, .file = path[0] ? path : NULL };
	char anonymous[sizeof("<anonymous:4294967295>")] = "<anonymous>";
	int64_t line; /* from 0 */

	if (get_number(json_object_get(call_frame, "lineNumber"), &line) && line >= 0 &&
	    line < UINT32_MAX) {
		frame.start_line = (uint32_t)line + 1;
		snprintf(anonymous, sizeof(anonymous), "<anonymous:%u>", frame.start_line);
	}
	if (!name[0])
		frame.name = anonymous;
	frame.kind = frame.file || frame.start_line ? FRAME_JS : FRAME_NATIVE;
	return profile_intern_frame(profile, frame);
}

static void add_stack(struct reader *reader, struct node *leaf)
{
	uint32_t frames[MAX_DEPTH + 1], *end = frames + ARRAY_SIZE(frames), *first = end;

	for (struct node *node = leaf;; node = &reader->nodes.items[node->parent]) {
		if (first == frames) {
			fail(reader, "a stack has over 4,096 frames, or its nodes form a loop");
			return;
		}
		if (node->frame == NONE)
			node->frame = add_frame(reader->profile,
						json_object_get(node->json, "callFrame"));
		*--first = node->frame;
		if (node->parent == NONE)
			break;
	}
	if (end - first > 1 && strcmp(profile_frame(reader->profile, *first).name, "(root)") == 0)
		first++;
	leaf->stack_id =
		profile_add_stack(reader->profile, (struct stack){ .frames = frame_path_over(first),
								   .depth = (size_t)(end - first),
								   .count = leaf->count });
	reader->frames += (uint64_t)(end - first);
	if (reader->frames > MAX_FRAMES || profile_is_full(reader->profile))
		fail(reader, "its stacks have over 64 million frames, or do not fit in memory");
}

/* A delta may be negative, since samples are not always in order. Bad times are left out. */
static void add_times(struct reader *reader, const json_t *samples)
{
	const json_t *deltas = json_object_get(reader->top, "timeDeltas");
	int64_t time_us, end_us, delta_us;

	if (json_array_size(deltas) != json_array_size(samples) ||
	    !get_number(json_object_get(reader->top, "startTime"), &time_us) || time_us < 0)
		return;
	get_number(json_object_get(reader->top, "endTime"), &end_us);

	struct time_range range = { (uint64_t)time_us, (uint64_t)MAX(end_us, time_us + 1) };

	for (size_t i = 0; i < json_array_size(samples); i++) {
		uint32_t place = find_node(reader, json_array_get(samples, i));

		if (!get_number(json_array_get(deltas, i), &delta_us) || time_us + delta_us < 0 ||
		    time_us + delta_us > (int64_t)MAX_EXACT) {
			profile_drop_times(reader->profile);
			return;
		}
		time_us += delta_us;
		profile_add_moment(
			reader->profile,
			(struct moment){ .start_us = (uint64_t)time_us,
					 .value = 1,
					 .stack_id = reader->nodes.items[place].stack_id });
	}
	input_clock_place(
		reader->profile,
		time_range_union(range, timeline_range(profile_timeline(reader->profile))));
}

static int read_profile(const json_t *top, struct profile *into, struct error *err)
{
	struct reader reader = { .profile = into,
				 .top = top,
				 .places = TABLE_OF(int64_t, uint32_t) };
	const json_t *samples = json_object_get(top, "samples");

	add_nodes(&reader, json_object_get(top, "nodes"));
	link_tree(&reader);
	count_samples(&reader, samples);
	for (size_t i = 0; i < reader.nodes.count && !reader.fault; i++) {
		if (reader.nodes.items[i].count)
			add_stack(&reader, &reader.nodes.items[i]);
	}
	if (!reader.fault && reader.nodes.count)
		add_times(&reader, samples);
	vector_done(&reader.nodes);
	table_done(&reader.places);
	if (reader.fault)
		return error_set(err, -EINVAL, "cannot read .cpuprofile: %s", reader.fault);
	return reader.total ? 0 : error_set(err, -ENODATA, "it is empty: it has no samples");
}

static int refuse_syntax(json_error_t *fault, struct error *err)
{
	if (json_error_code(fault) == json_error_premature_end_of_input)
		return error_set(err, -EINVAL, "the JSON is cut short");
	if (json_error_code(fault) == json_error_end_of_input_expected)
		return error_set(
			err, -EINVAL,
			"more follows the JSON, at line %d, column %d; a .cpuprofile is one object in a file of its own",
			fault->line, fault->column);
	utf8_make_printable(fault->text, strlen(fault->text));
	return error_set(err, -EINVAL, "the JSON is damaged at line %d, column %d: %s", fault->line,
			 fault->column, fault->text);
}

int cpuprofile_read(const char *text, size_t len, struct profile *into, struct error *err)
{
	if (estimate_parsed_bytes(text, len) > MAX_PARSED_BYTES)
		return error_set(err, -EFBIG, "its JSON would take more than the limit of %zu GiB",
				 MAX_PARSED_BYTES / GIB);

	json_error_t fault;
	AUTO(json_decref)
	json_t *json = json_loadb(text, len, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, &fault);
	if (!json)
		return refuse_syntax(&fault, err);

	/* The inspector's answer to Profiler.stop is often saved whole. */
	const json_t *top = json_object_get(json, "result") ?: json;

	top = json_object_get(top, "profile") ?: top;
	if (json_object_get(top, "head"))
		return error_set(
			err, -EINVAL,
			"this is JSON with \"head\" for \"nodes\", as an old .cpuprofile is; record with node --cpu-prof");
	if (!json_is_array(json_object_get(top, "nodes")))
		return error_set(
			err, -EINVAL,
			"this is JSON, but without the \"nodes\" of a .cpuprofile; " INPUT_READABLE);
	return read_profile(top, into, err);
}

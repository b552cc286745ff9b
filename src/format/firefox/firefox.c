#include "format/firefox/firefox.h"

#include <inttypes.h>
#include <string.h>

#include "base/table.h"
#include "format/firefox/speedscope.h"
#include "format/json_text.h"
#include "profile/counts.h"
#include "profile/waits.h"

#define PHASE_INTERVAL 1

/* The first must be grey: it is the one for what has none. */
enum category {
	CATEGORY_OTHER,
	CATEGORY_NATIVE,
	CATEGORY_KERNEL,
	CATEGORY_RUNTIME,
	CATEGORY_WAIT,
	CATEGORY_WAKER,
};

static const char *const categories[][2] = {
	{ "Other", "grey" },	{ "Native", "yellow" }, { "Kernel", "orange" },
	{ "Runtime", "green" }, { "Wait", "blue" },	{ "Waker", "purple" },
};

struct node {
	uint32_t prefix; /* the place of the caller's node, plus 1; or 0 */
	uint32_t function;
};

/* A waker's are apart from the thread's own, or the viewer would show its waits as their work. */
struct function {
	uint32_t caption_id, is_of_waker;
};

/* The tables of one thread. Its strings are its functions' names, and a frame is a function. */
struct thread {
	const struct profile *profile;
	const struct captions *captions;
	const struct track *track;
	uint64_t origin_us;
	FILE *out;

	VECTOR(struct function) functions;
	struct table place_of_function, node_of_stack; /* the place, plus 1 */
	struct intern nodes;
	VECTOR(const struct track_entry *) waits;
};

/* Writes `"key":[...]` and a comma, with the expression for each i below count. */
#define WRITE_COLUMN(out, key, count, format, ...)                            \
	do {                                                                  \
		fputs("\"" key "\":[", out);                                  \
		for (size_t i = 0; i < (count); i++)                          \
			fprintf(out, "%s" format, i ? "," : "", __VA_ARGS__); \
		fputs("],", out);                                             \
	} while (0)

static void write_constant(FILE *out, const char *key, size_t count, const char *value)
{
	fprintf(out, "\"%s\":[", key);
	for (size_t i = 0; i < count; i++) {
		fputs(i ? "," : "", out);
		fputs(value, out);
	}
	fputs("],", out);
}

static uint32_t function_of(struct thread *thread, uint32_t frame_id, bool is_of_waker)
{
	struct function function = { thread->captions->of_frame.items[frame_id], is_of_waker };
	uint32_t *place = table_insert(&thread->place_of_function, &function, NULL);

	if (!*place) {
		vector_push(&thread->functions, function);
		*place = (uint32_t)thread->functions.count;
	}
	return *place - 1;
}

/* Its place plus 1, or 0 for a stack without frames. */
static uint32_t node_of(struct thread *thread, uint32_t stack_id)
{
	uint32_t *known = table_insert(&thread->node_of_stack, &stack_id, NULL);

	if (*known)
		return *known;

	struct stack stack = profile_stack(thread->profile, stack_id);
	struct stack_halves halves = waits_split(thread->profile, stack);

	for (size_t i = 0; i < stack.depth; i++) {
		struct node node = { *known, function_of(thread, frame_path_at(stack.frames, i),
							 waits_is_of_waker(&halves, i)) };

		*known = intern_add(&thread->nodes, &node, sizeof(node)) + 1;
	}
	return *known;
}

static struct node node_at(const struct thread *thread, size_t place)
{
	return *(const struct node *)intern_get(&thread->nodes, (uint32_t)place).bytes;
}

static struct caption caption_at(const struct thread *thread, size_t function)
{
	return captions_get(thread->captions, thread->functions.items[function].caption_id);
}

static enum category category_at(const struct thread *thread, size_t function)
{
	struct caption caption = caption_at(thread, function);

	if (thread->functions.items[function].is_of_waker)
		return CATEGORY_WAKER;
	if (waits_is_marker(caption.kind, caption.text))
		return CATEGORY_WAIT;
	if (caption.kind == FRAME_ROOT || caption.kind == FRAME_MARKER)
		return CATEGORY_OTHER;
	if (caption.kind == FRAME_KERNEL)
		return CATEGORY_KERNEL;
	return frame_kind_has(caption.kind, FRAME_OF_RUNTIME) ? CATEGORY_RUNTIME : CATEGORY_NATIVE;
}

static void write_places(const struct thread *thread, const char *key, const uint32_t *places,
			 size_t count)
{
	fprintf(thread->out, "\"%s\":[", key);
	for (size_t i = 0; i < count; i++) {
		fputs(i ? "," : "", thread->out);
		if (places[i])
			fprintf(thread->out, "%" PRIu32, places[i] - 1);
		else
			fputs("null", thread->out);
	}
	fputs("],", thread->out);
}

static double start_ms(const struct thread *thread, const struct track_entry *entry)
{
	return (double)(entry->moment.start_us - thread->origin_us) / 1000;
}

static const char *weight_type(const struct profile_info *info)
{
	if (quantity_has_waits(info->counted.quantity))
		return "tracing-ms";
	return column_is_bytes(info->counted) ? "bytes" : "samples";
}

static void write_samples(struct thread *thread)
{
	const struct profile_info *info = profile_info(thread->profile);
	const struct track *track = thread->track;
	bool is_timed = quantity_has_waits(info->counted.quantity);
	double unit = (double)counts_power_of_ten(info->decimals) * (is_timed ? 1000 : 1);
	AUTO(free) uint32_t *nodes = xcalloc(track->count, sizeof(*nodes));

	for (size_t i = 0; i < track->count; i++) {
		const struct moment *moment = &track->items[i].moment;

		nodes[i] = node_of(thread, moment->stack_id);
		/* A sum of several waits has no start and end of its own. */
		if (moment->longest_us && moment->waits <= 1 && moment->span_us <= moment->value &&
		    nodes[i])
			vector_push(&thread->waits, &track->items[i]);
	}
	fputs("\"samples\":{", thread->out);
	write_places(thread, "stack", nodes, track->count);
	WRITE_COLUMN(thread->out, "time", track->count, "%.3f", start_ms(thread, &track->items[i]));
	WRITE_COLUMN(thread->out, "weight", track->count, "%.15g",
		     (double)track->items[i].value / unit);
	fprintf(thread->out, "\"weightType\":\"%s\",\"length\":%zu},\n", weight_type(info),
		track->count);
}

static uint32_t own_leaf_of(struct thread *thread, uint32_t stack_id)
{
	struct stack own =
		waits_split(thread->profile, profile_stack(thread->profile, stack_id)).own;

	return function_of(thread, frame_path_at(own.frames, own.depth - 1), false);
}

/* A marker has the name of its kind of wait, and its stack as its cause. */
static void write_markers(struct thread *thread)
{
	const struct track_entry *const *waits = thread->waits.items;
	size_t count = thread->waits.count;
	FILE *out = thread->out;

	fputs("\"markers\":{", out);
	WRITE_COLUMN(out, "name", count, "%" PRIu32,
		     own_leaf_of(thread, waits[i]->moment.stack_id));
	WRITE_COLUMN(out, "startTime", count, "%.3f", start_ms(thread, waits[i]));
	WRITE_COLUMN(out, "endTime", count, "%.3f",
		     start_ms(thread, waits[i]) + (double)waits[i]->moment.span_us / 1000);
	WRITE_COLUMN(out, "phase", count, "%d", PHASE_INTERVAL);
	WRITE_COLUMN(out, "category", count, "%d", CATEGORY_WAIT);
	WRITE_COLUMN(out, "data", count, "{\"type\":\"Wait\",\"cause\":{\"stack\":%" PRIu32 "}}",
		     node_of(thread, waits[i]->moment.stack_id) - 1);
	fprintf(out, "\"length\":%zu},\n", count);
}

static void write_stacks(const struct thread *thread)
{
	size_t count = intern_count(&thread->nodes);
	AUTO(free) uint32_t *prefixes = xcalloc(count + 1, sizeof(*prefixes));

	for (size_t i = 0; i < count; i++)
		prefixes[i] = node_at(thread, i).prefix;
	fputs("\"stackTable\":{", thread->out);
	write_places(thread, "prefix", prefixes, count);
	WRITE_COLUMN(thread->out, "frame", count, "%" PRIu32, node_at(thread, i).function);
	WRITE_COLUMN(thread->out, "category", count, "%d",
		     category_at(thread, node_at(thread, i).function));
	write_constant(thread->out, "subcategory", count, "0");
	fprintf(thread->out, "\"length\":%zu},\n", count);
}

static void write_functions(const struct thread *thread)
{
	static const char *const of_frames[][2] = {
		{ "address", "-1" },	    { "inlineDepth", "0" },   { "subcategory", "0" },
		{ "nativeSymbol", "null" }, { "innerWindowID", "0" }, { "implementation", "null" },
		{ "line", "null" },	    { "column", "null" },
	};
	static const char *const of_functions[][2] = {
		{ "relevantForJS", "false" }, { "resource", "-1" },	  { "fileName", "null" },
		{ "lineNumber", "null" },     { "columnNumber", "null" },
	};
	size_t count = thread->functions.count;
	FILE *out = thread->out;

	fputs("\"frameTable\":{", out);
	WRITE_COLUMN(out, "func", count, "%zu", i);
	WRITE_COLUMN(out, "category", count, "%d", category_at(thread, i));
	for (size_t i = 0; i < ARRAY_SIZE(of_frames); i++)
		write_constant(out, of_frames[i][0], count, of_frames[i][1]);
	fprintf(out, "\"length\":%zu},\n\"funcTable\":{", count);
	WRITE_COLUMN(out, "name", count, "%zu", i);
	/* So the viewer's filter for JavaScript leaves the frames of any language's runtime. */
	WRITE_COLUMN(out, "isJS", count, "%s",
		     category_at(thread, i) == CATEGORY_RUNTIME ? "true" : "false");
	for (size_t i = 0; i < ARRAY_SIZE(of_functions); i++)
		write_constant(out, of_functions[i][0], count, of_functions[i][1]);
	fprintf(out, "\"length\":%zu},\n\"stringArray\":[", count);
	for (size_t i = 0; i < count; i++) {
		fputs(i ? "," : "", out);
		json_text_write(caption_at(thread, i).text, out);
	}
	fputs("],\n", out);
}

static void write_thread(struct thread *thread)
{
	const struct identity *identity = &thread->track->identity;
	FILE *out = thread->out;

	thread->place_of_function = TABLE_OF(struct function, uint32_t);
	thread->node_of_stack = TABLE_OF(uint32_t, uint32_t);
	fputs("{\"name\":", out);
	json_text_write(identity->thread ?: "all", out);
	fputs(",\"processName\":", out);
	json_text_write(identity_app(identity) ?: "all", out);
	fprintf(out,
		",\"pid\":\"%" PRId64 "\",\"tid\":%" PRId64
		",\"isMainThread\":%s,\"processType\":\"default\","
		"\"processStartupTime\":0,\"processShutdownTime\":null,\"registerTime\":0,\"unregisterTime\":null,"
		"\"pausedRanges\":[],\"showMarkersInTimeline\":true,\n",
		identity->pid, identity->tid, identity->pid == identity->tid ? "true" : "false");
	write_samples(thread);
	write_markers(thread);
	write_stacks(thread);
	write_functions(thread);
	fputs("\"resourceTable\":{\"lib\":[],\"name\":[],\"host\":[],\"type\":[],\"length\":0},"
	      "\"nativeSymbols\":{\"libIndex\":[],\"address\":[],\"name\":[],\"functionSize\":[],\"length\":0}}",
	      out);

	vector_done(&thread->functions);
	vector_done(&thread->waits);
	table_done(&thread->place_of_function);
	table_done(&thread->node_of_stack);
	intern_done(&thread->nodes);
}

/* Perfetto knows the format by "meta" as the first key. */
static void write_meta(const struct profile_info *info, uint64_t origin_us, FILE *out)
{
	fprintf(out,
		"{\"meta\":{\"version\":27,\"preprocessedProfileVersion\":47,\"startTime\":%.3f,\"interval\":%.6g,",
		(double)origin_us / 1000,
		info->frequency_hz ? 1000 / (double)info->frequency_hz : 1);
	if (info->duration_ns)
		fprintf(out, "\"profilingStartTime\":0,\"profilingEndTime\":%.3f,",
			(double)info->duration_ns / 1e6);
	fputs("\"product\":", out);
	json_text_write(info->title ?: info->host ?: "hostprof", out);
	fputs(",\"processType\":0,\"stackwalk\":1,\"debug\":false,\"symbolicated\":true,\"sourceCodeIsNotOnSearchfox\":true,",
	      out);
	WRITE_COLUMN(out, "categories", ARRAY_SIZE(categories),
		     "{\"name\":\"%s\",\"color\":\"%s\",\"subcategories\":[\"Other\"]}",
		     categories[i][0], categories[i][1]);
	fputs("\"markerSchema\":[{\"name\":\"Wait\",\"display\":[\"marker-chart\",\"marker-table\",\"timeline-overview\"],\"data\":[]}]},\n"
	      "\"libs\":[],\"pages\":[],\"counters\":[],\n",
	      out);
}

void firefox_write(const struct profile *profile, FILE *out)
{
	struct captions captions;
	struct tracks tracks;

	captions_init(&captions, profile);
	tracks_init(&tracks, profile);
	write_meta(profile_info(profile), tracks.origin_us, out);
	fputs("\"threads\":[", out);
	vector_for_each(track, &tracks.list) {
		fputs(track == tracks.list.items ? "\n" : ",\n", out);
		write_thread(&(struct thread){ profile, &captions, track, tracks.origin_us,
					       .out = out });
	}
	fputs("],\n", out);
	speedscope_write_keys(profile, &captions, &tracks, out);
	fputs("}\n", out);
	tracks_done(&tracks);
	captions_done(&captions);
}

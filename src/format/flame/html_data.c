#include "format/flame/html_data.h"

#include <inttypes.h>
#include <string.h>

#include "base/base64.h"
#include "format/json_text.h"
#include "format/times.h"
#include "format/view/captions.h"
#include "format/view/empty_heap.h"
#include "format/view/figures.h"
#include "format/view/function_totals.h"
#include "profile/heap.h"
#include "profile/identity.h"
#include "profile/waits.h"

static void write_text_field(const char *key, const char *text, FILE *out)
{
	fprintf(out, "\"%s\":", key);
	json_text_write(text, out);
	putc(',', out);
}

static void write_number_field(const char *key, uint64_t number, FILE *out)
{
	fprintf(out, "\"%s\":%" PRIu64 ",", key, number);
}

static void write_flag_field(const char *key, bool flag, FILE *out)
{
	fprintf(out, "\"%s\":%s,", key, flag ? "true" : "false");
}

static void write_info(const struct profile_info *info, FILE *out)
{
	fputs("\"info\":{", out);
	write_text_field("title", info->title, out);
	write_text_field("host", info->host, out);
	write_text_field("event", info->event, out);
	write_text_field("type", info->counted.type, out);
	write_text_field("unit", info->counted.unit, out);
	if (column_is_bytes(info->counted) || heap_is_counted(info))
		write_text_field("words", figure_unit(info).text, out);
	write_number_field("decimals", info->decimals, out);
	write_number_field("startNs", info->start_unix_ns, out);
	write_number_field("durationNs", info->duration_ns, out);
	write_number_field("frequencyHz", info->frequency_hz, out);
	write_number_field("taken", info->taken, out);
	write_number_field("written", info->written, out);
	write_number_field("complete", info->complete, out);
	write_number_field("lost", info->lost, out);
	fprintf(out, "\"sampleBefore\":%.17g,", info->sample_before);
	fprintf(out, "\"sampleAfter\":%.17g,", info->sample_after);
	write_flag_field("showsCallers", info->shows_callers, out);
	fprintf(out, "\"isDiff\":%s},\n", info->is_diff ? "true" : "false");
}

static void write_captions(const struct captions *captions, bool is_timed, FILE *out)
{
	fputs("\"names\":[", out);
	for (uint32_t id = 0; id < captions_count(captions); id++) {
		fputs(id ? ",\n" : "", out);
		json_text_write(captions_get(captions, id).text, out);
	}
	fputs("],\n\"kinds\":[", out);
	for (uint32_t id = 0; id < captions_count(captions); id++) {
		struct caption caption = captions_get(captions, id);
		bool is_wait = is_timed && waits_is_marker(caption.kind, caption.text);

		fprintf(out, "%s\"%s\"", id ? "," : "",
			is_wait ? "w" : frame_styles[caption.kind].tag);
	}
	fputs("],\n\"styles\":{", out);
	for (enum frame_kind kind = 0; kind < FRAME_KIND_COUNT; kind++) {
		const struct frame_style *style = &frame_styles[kind];
		struct colour_range colours = style->colours;

		fprintf(out, "%s\"%s\":{", kind ? "," : "", style->tag);
		write_text_field("name", style->label, out);
		write_text_field("suffix", style->suffix, out);
		write_flag_field("isOfRuntime", frame_kind_has(kind, FRAME_OF_RUNTIME), out);
		write_flag_field("isScript", frame_kind_has(kind, FRAME_SHOWS_FILE), out);
		fprintf(out, "\"hues\":[%d,%d],\"saturation\":%d,\"lightness\":%d}",
			colours.first_hue, colours.last_hue, colours.saturation, colours.lightness);
	}
	fputs("},\n", out);
}

static void write_unnamed(const struct profile *profile, const struct captions *captions, FILE *out)
{
	AUTO(free) bool *is_written = xcalloc(captions_count(captions) + 1, sizeof(*is_written));
	const char *separator = "";

	fputs("\"unnamed\":[", out);
	for (uint32_t id = 0; id < profile_frame_count(profile); id++) {
		struct frame frame = profile_frame(profile, id);
		uint32_t caption = captions->of_frame.items[id];

		if (is_written[caption] || (!frame.unnamed && frame.name[0]))
			continue;
		is_written[caption] = true;
		fprintf(out, "%s%" PRIu32, separator, caption);
		separator = ",";
	}
	fputs("],\n", out);
}

static void write_owners(const struct profile *profile, FILE *out)
{
	fputs("\"owners\":[[\"\",\"\",\"\",\"\",\"\",\"\"]", out); /* PROFILE_NONE */
	for (uint32_t id = 1; id <= profile_label_set_count(profile); id++) {
		struct identity identity = identity_of_labels(profile, id);
		char pid[24] = "";
		const char *texts[] = {
			identity.comm, pid,	      identity.container ?: identity.container_id,
			identity.app,  identity.unit, profile_label_text(profile, id, LABEL_HOST)
		};

		if (identity.pid)
			snprintf(pid, sizeof(pid), "%" PRId64, identity.pid);
		for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
			fputs(i ? "," : ",\n[", out);
			json_text_write(texts[i], out);
		}
		putc(']', out);
	}
	fputs("],\n", out);
}

static void write_times(const struct profile *profile, const uint32_t *places, FILE *out)
{
	struct time_range range = profile_range(profile);
	struct packed_times packed;

	times_pack(profile, places, &packed);
	fputs(",\n\"times\":{", out);
	write_number_field("count", packed.count, out);
	write_number_field("tickUs", packed.tick_us, out);
	write_number_field("grainUs", profile_timeline(profile)->grain_us, out);
	write_number_field("lengthUs", range.until_us - range.from_us, out);
	write_number_field("cpuNs", figure_ns_of_count(profile_info(profile)), out);
	fputs("\"columns\":[", out);
	for (size_t i = 0; i < TIMES_THREADS; i++) {
		AUTO(free)
		char *text = base64_encode(packed.columns[i].items, packed.columns[i].count);

		fprintf(out, "%s\"%s\"", i ? ",\n" : "", text);
	}
	fputs("]}", out);
	packed_times_done(&packed);
}

static size_t shared_depth(const struct stack *a, const struct stack *b, const uint32_t *caption_of)
{
	size_t depth = 0;

	while (depth < a->depth && depth < b->depth &&
	       caption_of[frame_path_at(a->frames, depth)] ==
		       caption_of[frame_path_at(b->frames, depth)])
		depth++;
	return depth;
}

/* Any order will do that brings together the stacks that begin alike. */
static int compare_stacks(const void *left, const void *right, void *caption_ids)
{
	const struct stack *a = left, *b = right;
	const uint32_t *caption_of = caption_ids;
	size_t depth = shared_depth(a, b, caption_of);

	if (depth == a->depth || depth == b->depth)
		return (a->depth > b->depth) - (a->depth < b->depth);
	return caption_of[frame_path_at(a->frames, depth)] <
			       caption_of[frame_path_at(b->frames, depth)]
		       ? -1
		       : 1;
}

static void write_stacks(const struct profile *profile, uint32_t *caption_of, FILE *out)
{
	size_t stored = profile_stack_count(profile), count = 0;
	AUTO(free) struct stack *stacks = xreallocarray(NULL, stored + 1, sizeof(*stacks));

	for (uint32_t id = 0; id < stored; id++) {
		stacks[count] = profile_stack(profile, id);
		count += stacks[count].count || stacks[count].count_before;
	}
	qsort_r(stacks, count, sizeof(*stacks), compare_stacks, caption_of);

	fputs("\"stacks\":[", out);
	for (size_t i = 0; i < count; i++) {
		const struct stack *stack = &stacks[i];
		size_t shared = i ? shared_depth(stack - 1, stack, caption_of) : 0;

		fprintf(out, "%s%" PRIu32 ",%" PRIu64, i ? ",\n" : "", stack->labels_id,
			stack->count);
		if (profile_info(profile)->is_diff)
			fprintf(out, ",%" PRIu64, stack->count_before);
		fprintf(out, ",%zu,%zu", shared, stack->depth - shared);
		for (size_t depth = shared; depth < stack->depth; depth++)
			fprintf(out, ",%" PRIu32, caption_of[frame_path_at(stack->frames, depth)]);
	}
	putc(']', out);
	if (!profile_has_times(profile))
		return;

	AUTO(free) uint32_t *places = xcalloc(stored + 1, sizeof(*places));
	for (uint32_t i = 0; i < count; i++)
		places[stacks[i].id] = i;
	write_times(profile, places, out);
}

/* The first caption of the function at which the page opens. */
static void write_focus(const struct profile *profile, const struct captions *captions, FILE *out)
{
	struct function_totals totals;

	function_totals_init(&totals, profile);
	for (uint32_t id = 0; id < captions->of_frame.count; id++) {
		if (strcmp(totals.functions.items[totals.of_frame[id]].name,
			   profile_info(profile)->focus) != 0)
			continue;
		write_number_field("focus", captions->of_frame.items[id], out);
		break;
	}
	function_totals_done(&totals);
}

void html_data_write(const struct profile *profile, FILE *out)
{
	AUTO(free) char *emptiness = empty_heap_explain(profile);
	struct captions captions;

	captions_init(&captions, profile);
	putc('{', out);
	write_info(profile_info(profile), out);
	write_text_field("empty", emptiness, out);
	write_captions(&captions, quantity_has_waits(profile_info(profile)->counted.quantity), out);
	write_unnamed(profile, &captions, out);
	write_owners(profile, out);
	if (profile_info(profile)->focus)
		write_focus(profile, &captions, out);
	write_stacks(profile, captions.of_frame.items, out);
	putc('}', out);
	captions_done(&captions);
}

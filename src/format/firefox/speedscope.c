#include "format/firefox/speedscope.h"

#include <inttypes.h>

#include "format/json_text.h"
#include "profile/counts.h"

static const char *unit_of(const struct profile_info *info)
{
	if (quantity_has_waits(info->counted.quantity))
		return "microseconds";
	return column_is_bytes(info->counted) ? "bytes" : "none";
}

/* Entries in a row with one stack are one sample. Its weights cannot be negative. */
static void write_track(const struct profile *profile, const struct captions *captions,
			const struct track *track, FILE *out)
{
	const struct profile_info *info = profile_info(profile);
	double unit = (double)counts_power_of_ten(info->decimals), total = 0;
	AUTO(free)
	char *name = xasprintf("%s: %s (%" PRId64 ")", identity_app(&track->identity) ?: "all",
			       track->identity.thread ?: "all", track->identity.tid);
	VECTOR(double) weights = { 0 };

	fputs("{\"type\":\"sampled\",\"name\":", out);
	json_text_write(name, out);
	fputs(",\"samples\":[", out);
	vector_for_each(entry, track) {
		struct stack stack = profile_stack(profile, entry->moment.stack_id);

		if (entry == track->items || entry[-1].moment.stack_id != stack.id) {
			fputs(weights.count ? ",[" : "[", out);
			for (size_t i = 0; i < stack.depth; i++)
				fprintf(out, "%s%" PRIu32, i ? "," : "",
					captions->of_frame.items[frame_path_at(stack.frames, i)]);
			putc(']', out);
			vector_push(&weights, 0);
		}
		weights.items[weights.count - 1] += (double)MAX(entry->value, 0) / unit;
	}
	fputs("],\n\"weights\":[", out);
	vector_for_each(weight, &weights) {
		fprintf(out, "%s%.15g", weight == weights.items ? "" : ",", *weight);
		total += *weight;
	}
	fprintf(out, "],\"unit\":\"%s\",\"startValue\":0,\"endValue\":%.15g}", unit_of(info),
		total);
	vector_done(&weights);
}

void speedscope_write_keys(const struct profile *profile, const struct captions *captions,
			   const struct tracks *tracks, FILE *out)
{
	fputs("\"$schema\":\"https://www.speedscope.app/file-format-schema.json\",\"shared\":{\"frames\":[",
	      out);
	for (uint32_t id = 0; id < captions_count(captions); id++) {
		fputs(id ? ",{\"name\":" : "{\"name\":", out);
		json_text_write(captions_get(captions, id).text, out);
		putc('}', out);
	}
	fputs("]},\n\"profiles\":[", out);
	vector_for_each(track, &tracks->list) {
		fputs(track == tracks->list.items ? "\n" : ",\n", out);
		write_track(profile, captions, track, out);
	}
	putc(']', out);
}

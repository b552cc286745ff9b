#include "format/flame/svg_colours.h"

#define UNCHANGED 0xdcdde0
#define HUE_GREW 6
#define HUE_SHRANK 214

/* Time off the CPU has hues that no kind of frame has. */
static const struct colour_range user_wait = { 246, 262, 78, 76 },
				 kernel_wait = { 246, 262, 32, 64 };
/* And so have those who ended it. */
static const struct colour_range user_waker = { 142, 156, 56, 68 },
				 kernel_waker = { 142, 156, 22, 58 };

/* The conversion of CSS Color 4, from degrees and percentages. */
static uint32_t from_hsl(double hue, double saturation, double lightness)
{
	static const double phases[] = { 0, 8, 4 }; /* of red, green and blue */
	double swing = saturation / 100 * MIN(lightness, 100 - lightness);
	uint32_t colour = 0;

	for (size_t i = 0; i < ARRAY_SIZE(phases); i++) {
		double phase = phases[i] + hue / 30;

		if (phase >= 12)
			phase -= 12;

		double ramp = MIN(phase - 3, 9 - phase);

		ramp = MIN(ramp, 1);
		ramp = MAX(ramp, -1);
		colour = colour << 8 | (uint32_t)((lightness - swing * ramp) * 2.55);
	}
	return colour;
}

/* tint and shade are from 0 to 1. */
static uint32_t of_range(const struct colour_range *range, double tint, double shade)
{
	return from_hsl(range->first_hue + tint * (range->last_hue - range->first_hue),
			range->saturation, range->lightness + shade * 8);
}

static uint32_t of_name(const struct colour_range *range, const char *name)
{
	uint32_t hash = 2166136261U; /* FNV-1a */

	for (const char *at = name; *at; at++)
		hash = (hash ^ (unsigned char)*at) * 16777619U;
	return of_range(range, (hash % 1024) / 1023.0, (hash >> 10 & 1023) / 1023.0);
}

uint32_t svg_colour_of_caption(struct caption caption)
{
	return of_name(&frame_styles[caption.kind].colours, caption.text);
}

uint32_t svg_colour_of_wait(struct caption caption)
{
	return of_name(caption.kind == FRAME_KERNEL ? &kernel_wait : &user_wait, caption.text);
}

uint32_t svg_colour_of_waker(struct caption caption)
{
	return of_name(caption.kind == FRAME_KERNEL ? &kernel_waker : &user_waker, caption.text);
}

/* The same scale as in page/colours.js: a change of a few percent is nearly grey. */
static uint32_t of_change(uint64_t before, uint64_t after)
{
	if (before == after)
		return UNCHANGED;
	if (!before)
		return from_hsl(42, 96, 58);
	if (!after)
		return from_hsl(172, 50, 58);

	double size = 1 - (double)MIN(before, after) / (double)MAX(before, after);

	return from_hsl(after > before ? HUE_GREW : HUE_SHRANK, MIN(85, 8 + 500 * size),
			88 - 52 * size / (1 + size));
}

uint32_t svg_colour_of_change(const struct frame_tally *tally)
{
	return of_change(tally->total_before, tally->total);
}

static bool has_wakers(const struct call_tree *tree)
{
	vector_for_each(path, &tree->paths) {
		if (path->own_end - path->own_first < path->depth)
			return true;
	}
	return false;
}

size_t svg_legend(const struct profile_info *info, const struct call_tree *tree,
		  struct legend_entry entries[SVG_LEGEND_ENTRIES])
{
	const struct captions *captions = &tree->captions;
	size_t count = 0;

	if (info->is_diff) {
		entries[count++] = (struct legend_entry){ "grew", of_change(1, 5) };
		entries[count++] = (struct legend_entry){ "shrank", of_change(5, 1) };
		entries[count++] = (struct legend_entry){ "same", of_change(1, 1) };
		entries[count++] = (struct legend_entry){ "new", of_change(0, 1) };
		entries[count++] = (struct legend_entry){ "gone", of_change(1, 0) };
		return count;
	}

	bool is_present[FRAME_KIND_COUNT] = { 0 };

	for (uint32_t id = 0; id < captions_count(captions); id++)
		is_present[captions_get(captions, id).kind] = true;
	for (enum frame_kind kind = 0; kind < FRAME_KIND_COUNT; kind++) {
		const struct frame_style *style = &frame_styles[kind];

		if (is_present[kind] && kind != FRAME_MARKER &&
		    info->counted.quantity != QUANTITY_OFF_CPU_TIME)
			entries[count++] =
				(struct legend_entry){ style->label,
						       of_range(&style->colours, 0.5, 0.5) };
	}
	if (quantity_has_waits(info->counted.quantity)) {
		entries[count++] =
			(struct legend_entry){ "off CPU", of_range(&user_wait, 0.5, 0.5) };
		entries[count++] = (struct legend_entry){ "off CPU, kernel",
							  of_range(&kernel_wait, 0.5, 0.5) };
	}
	if (has_wakers(tree)) {
		entries[count++] =
			(struct legend_entry){ "waker", of_range(&user_waker, 0.5, 0.5) };
		entries[count++] =
			(struct legend_entry){ "waker, kernel", of_range(&kernel_waker, 0.5, 0.5) };
	}
	return count;
}

/* The flame graph's colours, which are those of the HTML page. */
#pragma once

#include "format/view/call_tree.h"

/* All are 0xRRGGBB, since not every viewer of SVG knows hsl(). */
uint32_t svg_colour_of_caption(struct caption caption);
uint32_t svg_colour_of_wait(struct caption caption);
uint32_t svg_colour_of_waker(struct caption caption);
uint32_t svg_colour_of_change(const struct frame_tally *tally);

struct legend_entry {
	const char *text;
	uint32_t colour;
};

#define SVG_LEGEND_ENTRIES (FRAME_KIND_COUNT + 4)

/* Returns how many entries it has filled. */
size_t svg_legend(const struct profile_info *info, const struct call_tree *tree,
		  struct legend_entry entries[SVG_LEGEND_ENTRIES]);

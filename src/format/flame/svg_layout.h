/* Where a flame graph's frames go. Only those that are wide enough to draw are visited. */
#pragma once

#include "format/view/call_tree.h"

struct svg_layout {
	const struct call_tree *tree;
	double *edges; /* by path: where it starts, in pixels; and one more, where the last ends */
	size_t rows;
	size_t left_out; /* frames that are too narrow */
};

struct svg_place {
	struct call_node node;
	double x, width;
};

void svg_layout_init(struct svg_layout *layout, const struct call_tree *tree, double width);
void svg_layout_done(struct svg_layout *layout);

/* Callers come before their callees. */
void svg_layout_for_each(struct svg_layout *layout,
			 void (*visit)(void *context, struct svg_place place), void *context);

#include "format/flame/svg_layout.h"

#define NARROWEST 0.1 /* pixels */

/* A node that is being walked. */
struct level {
	struct svg_place place;
	struct call_node child;
	double next_x;
};

/* A frame that is gone keeps the width that it had, or it could not be seen. */
static void measure(struct svg_layout *layout, double width)
{
	const struct call_path *paths = layout->tree->paths.items;
	size_t count = layout->tree->paths.count;
	double *edges = layout->edges;
	int64_t live_depth = -1; /* so many frames lead to a later path that is not gone */

	for (size_t i = count; i-- > 0;) {
		if (paths[i].count)
			live_depth = paths[i].depth;
		edges[i + 1] = (double)(live_depth >= paths[i].depth ? paths[i].count
								     : paths[i].count_before);
		live_depth = MIN(live_depth, paths[i].shared);
	}
	for (size_t i = 0; i < count; i++)
		edges[i + 1] += edges[i];

	double scale = width / MAX(edges[count], 1);

	for (size_t i = 0; i < count; i++)
		edges[i + 1] *= scale;
}

static struct svg_place place_at(const struct svg_layout *layout, struct call_node node, double x)
{
	return (struct svg_place){ node, x, layout->edges[node.end] - layout->edges[node.first] };
}

void svg_layout_for_each(struct svg_layout *layout,
			 void (*visit)(void *context, struct svg_place place), void *context)
{
	struct svg_place root = place_at(layout, call_tree_root(layout->tree), 0);
	VECTOR(struct level) levels = { 0 };

	if (root.width < NARROWEST)
		return;
	visit(context, root);
	vector_push(&levels, (struct level){ .place = root });
	while (levels.count) {
		struct level *level = &levels.items[levels.count - 1];

		if (!call_tree_next_child(layout->tree, level->place.node, &level->child)) {
			levels.count--;
			continue;
		}

		struct svg_place place = place_at(layout, level->child, level->next_x);

		level->next_x += place.width;
		if (place.width >= NARROWEST) {
			visit(context, place);
			vector_push(&levels, (struct level){ .place = place, .next_x = place.x });
		}
	}
	vector_done(&levels);
}

static void count_visible(void *context, struct svg_place place)
{
	struct svg_layout *layout = context;

	layout->rows = MAX(layout->rows, (size_t)place.node.depth + 1);
	layout->left_out -= place.node.depth > 0;
}

void svg_layout_init(struct svg_layout *layout, const struct call_tree *tree, double width)
{
	*layout = (struct svg_layout){ .tree = tree,
				       .edges = xcalloc(tree->paths.count + 1, sizeof(double)),
				       .rows = 1 };
	measure(layout, width);
	vector_for_each(path, &tree->paths)
		layout->left_out += path->depth - path->shared;
	svg_layout_for_each(layout, count_visible, layout);
}

void svg_layout_done(struct svg_layout *layout)
{
	free(layout->edges);
}

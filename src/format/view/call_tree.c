#include "format/view/call_tree.h"

#include <string.h>

#include "profile/waits.h"

static int compare_captions(const void *left, const void *right, void *captions)
{
	struct caption a = captions_get(captions, *(const uint32_t *)left);
	struct caption b = captions_get(captions, *(const uint32_t *)right);

	return strcmp(a.text, b.text) ?: COMPARE(a.kind, b.kind);
}

/* By frame id: the place of its caption among all, in order of name. From malloc(). */
static uint32_t *rank_frames(struct captions *captions)
{
	size_t count = captions_count(captions);
	AUTO(free) uint32_t *sorted = xcalloc(count + 1, sizeof(*sorted));
	AUTO(free) uint32_t *of_caption = xcalloc(count + 1, sizeof(*of_caption));
	uint32_t *of_frame = xcalloc(captions->of_frame.count + 1, sizeof(*of_frame));

	for (uint32_t id = 0; id < count; id++)
		sorted[id] = id;
	qsort_r(sorted, count, sizeof(*sorted), compare_captions, captions);
	for (uint32_t rank = 0; rank < count; rank++)
		of_caption[sorted[rank]] = rank;
	for (size_t id = 0; id < captions->of_frame.count; id++)
		of_frame[id] = of_caption[captions->of_frame.items[id]];
	return of_frame;
}

static bool is_of_waker(const struct call_path *path, uint32_t place)
{
	return place < path->own_first || place >= path->own_end;
}

/* Reversed stacks may begin with one function as a waker's, and as one that ran. */
static uint64_t rank_at(const struct call_path *path, uint32_t place, const uint32_t *ranks)
{
	return 2 * (uint64_t)ranks[frame_path_at(path->frames, place)] + is_of_waker(path, place);
}

static uint32_t shared_depth(const struct call_path *a, const struct call_path *b,
			     const uint32_t *ranks)
{
	uint32_t depth = 0;

	while (depth < MIN(a->depth, b->depth) &&
	       rank_at(a, depth, ranks) == rank_at(b, depth, ranks))
		depth++;
	return depth;
}

static int compare_paths(const void *left, const void *right, void *frame_ranks)
{
	const struct call_path *a = left, *b = right;
	const uint32_t *ranks = frame_ranks;
	uint32_t depth = shared_depth(a, b, ranks);

	if (depth == MIN(a->depth, b->depth))
		return COMPARE(a->depth, b->depth);
	return COMPARE(rank_at(a, depth, ranks), rank_at(b, depth, ranks));
}

static void merge_equal_paths(struct call_tree *tree, const uint32_t *ranks)
{
	struct call_path *last = tree->paths.items;

	for (size_t i = 1; i < tree->paths.count; i++) {
		struct call_path path = tree->paths.items[i];

		path.shared = shared_depth(last, &path, ranks);
		if (path.shared < path.depth) {
			*++last = path;
			continue;
		}
		last->count += path.count;
		last->count_before += path.count_before;
		last->off_cpu += path.off_cpu;
	}
	tree->paths.count = MIN(tree->paths.count, (size_t)(last - tree->paths.items) + 1);
}

void call_tree_init(struct call_tree *tree, const struct profile *profile)
{
	*tree = (struct call_tree){ 0 };
	captions_init(&tree->captions, profile);
	vector_reserve(&tree->paths, profile_stack_count(profile));
	for (uint32_t id = 0; id < profile_stack_count(profile); id++) {
		struct stack stack = profile_stack(profile, id);
		struct stack_halves halves = waits_split(profile, stack);
		struct call_path path = {
			.frames = stack.frames,
			.depth = (uint32_t)stack.depth,
			.own_first = (uint32_t)halves.own_first,
			.own_end = (uint32_t)(halves.own_first + halves.own.depth),
			.count = stack.count,
			.count_before = stack.count_before,
			.off_cpu = profile_stack_part(profile, stack, QUANTITY_OFF_CPU_TIME)
		};

		if (path.count || path.count_before)
			vector_push(&tree->paths, path);
	}

	AUTO(free) uint32_t *ranks = rank_frames(&tree->captions);

	qsort_r(tree->paths.items, tree->paths.count, sizeof(struct call_path), compare_paths,
		ranks);
	merge_equal_paths(tree, ranks);
}

void call_tree_done(struct call_tree *tree)
{
	vector_done(&tree->paths);
	captions_done(&tree->captions);
}

struct call_node call_tree_root(const struct call_tree *tree)
{
	return (struct call_node){ .end = tree->paths.count };
}

/* The path that ends at the node, or NULL. */
static const struct call_path *own_path(const struct call_tree *tree, struct call_node node)
{
	const struct call_path *first = &tree->paths.items[node.first];

	return node.first < node.end && first->depth == node.depth ? first : NULL;
}

bool call_tree_next_child(const struct call_tree *tree, struct call_node node,
			  struct call_node *child)
{
	size_t first = child->depth ? child->end : node.first + (own_path(tree, node) != NULL);

	if (first == node.end)
		return false;
	*child = (struct call_node){ first, first + 1, node.depth + 1 };
	while (child->end < node.end && tree->paths.items[child->end].shared >= child->depth)
		child->end++;
	return true;
}

struct frame_tally call_tree_tally(const struct call_tree *tree, struct call_node node)
{
	const struct call_path *own = own_path(tree, node);
	struct frame_tally tally = { .self = own ? own->count : 0,
				     .self_before = own ? own->count_before : 0 };

	for (size_t i = node.first; i < node.end; i++) {
		tally.total += tree->paths.items[i].count;
		tally.total_before += tree->paths.items[i].count_before;
		tally.off_cpu += tree->paths.items[i].off_cpu;
	}
	return tally;
}

struct caption call_tree_caption(const struct call_tree *tree, struct call_node node)
{
	if (!node.depth)
		return (struct caption){ .text = "all", .kind = FRAME_ROOT };

	uint32_t frame_id = frame_path_at(tree->paths.items[node.first].frames, node.depth - 1);

	return captions_get(&tree->captions, tree->captions.of_frame.items[frame_id]);
}

bool call_tree_is_of_waker(const struct call_tree *tree, struct call_node node)
{
	return node.depth && is_of_waker(&tree->paths.items[node.first], node.depth - 1);
}

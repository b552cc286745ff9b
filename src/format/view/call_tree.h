/*
 * A profile's stacks, merged where they begin with the same captions.
 *
 * Deep stacks that share little make far more nodes than fit in memory, so no node is stored.
 * The stacks are sorted instead: a node is a run of them, which is found when it is asked for.
 */
#pragma once

#include "format/view/captions.h"
#include "format/view/function_totals.h"

/* The stacks that have the same captions, as one. */
struct call_path {
	struct frame_path frames;
	uint32_t depth;
	uint32_t shared; /* frames in common with the path before it */
	uint32_t own_first, own_end; /* the other frames are a waker's: see profile/waits.h */
	uint64_t count, count_before, off_cpu;
};

struct call_tree {
	VECTOR(struct call_path) paths; /* by name, and each before those that continue it */
	struct captions captions;
};

/* The paths from first up to end, which have so many frames in common. */
struct call_node {
	size_t first, end;
	uint32_t depth;
};

/* Borrows from the profile. Stacks that count nothing are left out. */
void call_tree_init(struct call_tree *tree, const struct profile *profile);
void call_tree_done(struct call_tree *tree);

/* It stands for the whole profile. */
struct call_node call_tree_root(const struct call_tree *tree);

/* Moves child, which starts zeroed, through the node's children in order of name. */
bool call_tree_next_child(const struct call_tree *tree, struct call_node node,
			  struct call_node *child);

struct frame_tally call_tree_tally(const struct call_tree *tree, struct call_node node);
struct caption call_tree_caption(const struct call_tree *tree, struct call_node node);
/* Then its tally is that of the waits that it ended. */
bool call_tree_is_of_waker(const struct call_tree *tree, struct call_node node);

/*
 * Distinct stacks, each stored once and known by an id that counts up from 0. Deep stacks mostly
 * begin alike, so one may borrow its outer frames from an earlier one, and keep only the rest. It
 * starts zeroed, and what it has stored never moves.
 */
#pragma once

#include "base/arena.h"

/* Frame ids, root first: those of the head, and then those of the tail. */
struct frame_path {
	const uint32_t *tail;
	const uint32_t *head;
	size_t head_depth;
};

static inline struct frame_path frame_path_over(const uint32_t *frame_ids)
{
	return (struct frame_path){ .tail = frame_ids };
}

static inline uint32_t frame_path_at(struct frame_path path, size_t place)
{
	return place < path.head_depth ? path.head[place] : path.tail[place - path.head_depth];
}

/* Without its first frames. */
static inline struct frame_path frame_path_from(struct frame_path path, size_t first)
{
	if (first < path.head_depth)
		return (struct frame_path){ path.tail, path.head + first, path.head_depth - first };
	return frame_path_over(path.tail + (first - path.head_depth));
}

struct stored_stack {
	const uint32_t *tail;
	uint32_t hash, labels_id, depth, head_depth;
	uint32_t lender_id; /* of the head; that stack has none itself */
};

struct stack_store {
	VECTOR(struct stored_stack) stacks; /* by id */
	uint32_t *slots; /* id + 1, or 0 if free */
	size_t slot_count;
	uint32_t *lenders; /* the same, by a hash of a beginning; on a collision the later wins */
	struct arena frames;
};

void stack_store_done(struct stack_store *store);

uint32_t stack_store_add(struct stack_store *store, uint32_t labels_id, const uint32_t *frame_ids,
			 size_t depth);

struct frame_path stack_store_path(const struct stack_store *store, uint32_t id);

size_t stack_store_memory_bytes(const struct stack_store *store);

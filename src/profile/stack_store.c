#include "profile/stack_store.h"

#include <stdbool.h>
#include <string.h>

#include "base/hash.h"

#define STEP 8 /* frames between the beginnings that are looked up */
#define MAX_STEPS 64
#define LENDER_BITS 14
#define LENDERS (1U << LENDER_BITS)
#define GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

void stack_store_done(struct stack_store *store)
{
	vector_done(&store->stacks);
	free(store->slots);
	free(store->lenders);
	arena_done(&store->frames);
	*store = (struct stack_store){ 0 };
}

struct frame_path stack_store_path(const struct stack_store *store, uint32_t id)
{
	const struct stored_stack *stack = &store->stacks.items[id];

	return (struct frame_path){ stack->tail, store->stacks.items[stack->lender_id].tail,
				    stack->head_depth };
}

static bool has_frames(const struct stack_store *store, uint32_t id, const uint32_t *frame_ids)
{
	struct frame_path path = stack_store_path(store, id);
	size_t tail_depth = store->stacks.items[id].depth - path.head_depth;

	return !memcmp(path.head, frame_ids, path.head_depth * sizeof(*frame_ids)) &&
	       !memcmp(path.tail, frame_ids + path.head_depth, tail_depth * sizeof(*frame_ids));
}

static void grow_slots(struct stack_store *store)
{
	free(store->slots);
	store->slot_count = store->slot_count ? store->slot_count * 2 : 64;
	store->slots = xcalloc(store->slot_count, sizeof(*store->slots));

	size_t mask = store->slot_count - 1;
	for (uint32_t id = 0; id < store->stacks.count; id++) {
		size_t slot = store->stacks.items[id].hash & mask;

		while (store->slots[slot])
			slot = (slot + 1) & mask;
		store->slots[slot] = id + 1;
	}
}

static size_t shared_depth(const struct stored_stack *lender, const uint32_t *frame_ids,
			   size_t depth)
{
	size_t shared = 0;

	while (shared < MIN(depth, lender->depth) && lender->tail[shared] == frame_ids[shared])
		shared++;
	return shared;
}

/* One that would keep much for itself borrows nothing, and can then lend to others. */
static void borrow_or_offer(struct stack_store *store, struct stored_stack *stack,
			    const uint32_t *frame_ids)
{
	size_t steps = MIN(stack->depth / STEP, MAX_STEPS);
	uint32_t *places[MAX_STEPS];
	uint64_t hash = 0;

	if (steps && !store->lenders)
		store->lenders = xcalloc(LENDERS, sizeof(*store->lenders));
	for (size_t step = 0; step < steps; step++) {
		for (size_t i = step * STEP; i < (step + 1) * STEP; i++)
			hash = (hash + frame_ids[i] + 1) * GOLDEN_RATIO;
		places[step] = &store->lenders[hash >> (64 - LENDER_BITS)];
	}
	for (size_t step = steps; step-- > 0;) {
		uint32_t lender = *places[step];
		size_t shared = lender ? shared_depth(&store->stacks.items[lender - 1], frame_ids,
						      stack->depth)
				       : 0;

		if (shared >= STEP && stack->depth - shared <= shared / 3 + STEP / 2) {
			stack->lender_id = lender - 1;
			stack->head_depth = (uint32_t)shared;
			return;
		}
		if (shared >= (step + 1) * STEP)
			break;
	}
	for (size_t step = 0; step < steps; step++)
		*places[step] = (uint32_t)store->stacks.count + 1;
}

uint32_t stack_store_add(struct stack_store *store, uint32_t labels_id, const uint32_t *frame_ids,
			 size_t depth)
{
	if (store->stacks.count >= store->slot_count / 2)
		grow_slots(store);

	uint32_t hash = (uint32_t)(hash_bytes(frame_ids, depth * sizeof(*frame_ids)) +
				   labels_id * GOLDEN_RATIO);
	size_t mask = store->slot_count - 1, slot = hash & mask;

	for (; store->slots[slot]; slot = (slot + 1) & mask) {
		uint32_t id = store->slots[slot] - 1;
		const struct stored_stack *known = &store->stacks.items[id];

		if (known->hash == hash && known->labels_id == labels_id && known->depth == depth &&
		    has_frames(store, id, frame_ids))
			return id;
	}

	struct stored_stack stack = { .hash = hash,
				      .labels_id = labels_id,
				      .depth = (uint32_t)depth };

	borrow_or_offer(store, &stack, frame_ids);

	size_t tail_bytes = (depth - stack.head_depth) * sizeof(*frame_ids);
	stack.tail = memcpy(arena_alloc(&store->frames, tail_bytes), frame_ids + stack.head_depth,
			    tail_bytes);
	vector_push(&store->stacks, stack);
	store->slots[slot] = (uint32_t)store->stacks.count;
	return (uint32_t)store->stacks.count - 1;
}

size_t stack_store_memory_bytes(const struct stack_store *store)
{
	return store->frames.bytes + store->stacks.capacity * sizeof(struct stored_stack) +
	       (store->slot_count + (store->lenders ? LENDERS : 0)) * sizeof(uint32_t);
}

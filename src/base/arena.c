#include "base/arena.h"

#define BLOCK_BYTES (16 * KIB)

void arena_done(struct arena *arena)
{
	vector_for_each(block, &arena->blocks)
		free(*block);
	vector_done(&arena->blocks);
	*arena = (struct arena){ 0 };
}

static uint8_t *add_block(struct arena *arena, size_t size)
{
	uint8_t *block = xmalloc(size);

	vector_push(&arena->blocks, block);
	arena->bytes += size;
	return block;
}

void *arena_alloc(struct arena *arena, size_t size)
{
	/* A large one has a block to itself, so that little of a shared one is wasted. */
	if (size > BLOCK_BYTES / 8)
		return add_block(arena, size);
	if (!arena->spare || size > arena->spare_bytes) {
		arena->spare = add_block(arena, BLOCK_BYTES);
		arena->spare_bytes = BLOCK_BYTES;
	}

	uint8_t *room = arena->spare;
	arena->spare += size;
	arena->spare_bytes -= size;
	return room;
}

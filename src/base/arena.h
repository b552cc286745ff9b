/* Many small allocations that are freed together. It starts zeroed. */
#pragma once

#include <stdint.h>

#include "base/vector.h"

struct arena {
	VECTOR(void *) blocks;
	uint8_t *spare; /* the unused end of a block */
	size_t spare_bytes;
	size_t bytes; /* of all blocks */
};

void arena_done(struct arena *arena);

/* Not zeroed. It is as aligned as all sizes so far have been, up to what malloc() gives. */
void *arena_alloc(struct arena *arena, size_t size);

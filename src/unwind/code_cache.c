#include "unwind/code_cache.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/alloc.h"

#define HUGE_PAGE_BYTES (2 * MIB)
#define SET_BYTES sizeof(struct code_cache_set)

/* calloc() leaves the pages untouched, which aligned_alloc() and memset() would not. */
void code_cache_init(struct code_cache *cache, unsigned int set_bits)
{
	uint8_t *memory = xcalloc(((size_t)1 << set_bits) + 1, SET_BYTES);

	*cache = (struct code_cache){ .memory = memory,
				      .sets = (void *)(memory + -(uintptr_t)memory % SET_BYTES),
				      .set_bits = set_bits };
}

void code_cache_use_huge_pages(struct code_cache *cache)
{
	size_t bytes = SET_BYTES << cache->set_bits;
	size_t to_boundary = -(uintptr_t)cache->sets % HUGE_PAGE_BYTES;

	if (bytes >= to_boundary + HUGE_PAGE_BYTES)
		madvise((uint8_t *)cache->sets + to_boundary,
			(bytes - to_boundary) / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES, MADV_HUGEPAGE);
}

void code_cache_done(struct code_cache *cache)
{
	free(cache->memory);
	*cache = (struct code_cache){ 0 };
}

void code_cache_clear(struct code_cache *cache)
{
	memset(cache->sets, 0, SET_BYTES << cache->set_bits);
}

void code_cache_insert(struct code_cache *cache, struct code_key key, uint16_t value)
{
	struct code_cache_set *set = code_cache_set_of(cache, key);

	memmove(&set->ways[1], &set->ways[0], SET_BYTES - sizeof(set->ways[0]));
	set->ways[0].elf_vaddr = key.elf_vaddr;
	set->ways[0].scope_and_value = key.scope << CODE_CACHE_VALUE_BITS | value;
}

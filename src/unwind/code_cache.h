/*
 * A cache of fixed size from addresses in binaries to 16 bits. Each key has four places in one line
 * of the CPU's cache, and a new one evicts the oldest. A key that was crafted to collide costs only
 * a miss.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CODE_CACHE_WAYS 4
#define CODE_CACHE_VALUE_BITS 16

struct code_key {
	uint64_t scope; /* 48 bits, never 0: the binary, and whatever else the value depends on */
	uint64_t elf_vaddr;
};

struct code_cache_set {
	struct {
		uint64_t elf_vaddr;
		uint64_t scope_and_value;
	} ways[CODE_CACHE_WAYS]; /* the newest first */
};

struct code_cache {
	void *memory;
	struct code_cache_set *sets; /* aligned, within memory */
	unsigned int set_bits;
};

/* It holds CODE_CACHE_WAYS << set_bits values. */
void code_cache_init(struct code_cache *cache, unsigned int set_bits);
void code_cache_done(struct code_cache *cache);
void code_cache_clear(struct code_cache *cache);

/* In a large cache, each look-up would miss the TLB. All of it then becomes resident at once. */
void code_cache_use_huge_pages(struct code_cache *cache);

static inline struct code_cache_set *code_cache_set_of(const struct code_cache *cache,
						       struct code_key key)
{
	const uint64_t golden_ratio = UINT64_C(0x9e3779b97f4a7c15);
	uint64_t hash = (key.scope * golden_ratio ^ key.elf_vaddr) * golden_ratio;

	return &cache->sets[hash >> (64 - cache->set_bits)];
}

static inline bool code_cache_find(const struct code_cache *cache, struct code_key key,
				   uint16_t *value)
{
	const struct code_cache_set *set = code_cache_set_of(cache, key);

	for (int way = 0; way < CODE_CACHE_WAYS; way++) {
		if (set->ways[way].elf_vaddr == key.elf_vaddr &&
		    set->ways[way].scope_and_value >> CODE_CACHE_VALUE_BITS == key.scope) {
			*value = (uint16_t)set->ways[way].scope_and_value;
			return true;
		}
	}
	return false;
}

/* It hides any value that the key had. */
void code_cache_insert(struct code_cache *cache, struct code_key key, uint16_t value);

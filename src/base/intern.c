#include "base/intern.h"

#include <string.h>

#include "base/hash.h"

#define BLOCK_BYTES (16 * KIB)

void intern_done(struct intern *set)
{
	vector_for_each(block, &set->blocks)
		free(*block);
	vector_done(&set->blocks);
	vector_done(&set->entries);
	free(set->slots);
	*set = (struct intern){ 0 };
}

static uint8_t *add_block(struct intern *set, size_t size)
{
	uint8_t *block = xmalloc(size);

	vector_push(&set->blocks, block);
	set->block_bytes += size;
	return block;
}

static uint8_t *allocate(struct intern *set, size_t size)
{
	/* A large string has a block to itself, so that little of a shared one is wasted. */
	if (size > BLOCK_BYTES / 8)
		return add_block(set, size);
	if (!set->spare || size > set->spare_bytes) {
		set->spare = add_block(set, BLOCK_BYTES);
		set->spare_bytes = BLOCK_BYTES;
	}

	uint8_t *room = set->spare;
	set->spare += size;
	set->spare_bytes -= size;
	return room;
}

static const void *store(struct intern *set, const void *bytes, size_t len)
{
	uint8_t *copy = allocate(set, roundup(len + 1, sizeof(uint32_t)));

	if (len)
		memcpy(copy, bytes, len);
	copy[len] = 0;
	return copy;
}

static void grow_slots(struct intern *set)
{
	free(set->slots);
	set->slot_count = set->slot_count ? set->slot_count * 2 : 64;
	set->slots = xcalloc(set->slot_count, sizeof(*set->slots));

	size_t mask = set->slot_count - 1;
	for (uint32_t id = 0; id < set->entries.count; id++) {
		size_t slot = set->entries.items[id].hash & mask;

		while (set->slots[slot])
			slot = (slot + 1) & mask;
		set->slots[slot] = id + 1;
	}
}

uint32_t intern_add(struct intern *set, const void *bytes, size_t len)
{
	if (set->entries.count >= set->slot_count / 2)
		grow_slots(set);
	vector_reserve(&set->entries, set->entries.count + 1);

	uint32_t hash = (uint32_t)hash_bytes(bytes, len);
	size_t mask = set->slot_count - 1, slot = hash & mask;

	for (; set->slots[slot]; slot = (slot + 1) & mask) {
		struct interned entry = intern_get(set, set->slots[slot] - 1);

		if (entry.hash == hash && entry.len == len &&
		    (len == 0 || memcmp(entry.bytes, bytes, len) == 0))
			return set->slots[slot] - 1;
	}

	uint32_t id = (uint32_t)set->entries.count++;
	set->entries.items[id] = (struct interned){ store(set, bytes, len), (uint32_t)len, hash };
	set->slots[slot] = id + 1;
	return id;
}

struct interned intern_get(const struct intern *set, uint32_t id)
{
	return set->entries.items[id];
}

size_t intern_memory_bytes(const struct intern *set)
{
	return set->block_bytes + set->entries.capacity * sizeof(struct interned) +
	       set->slot_count * sizeof(*set->slots);
}

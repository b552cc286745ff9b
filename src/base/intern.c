#include "base/intern.h"

#include <string.h>

#include "base/hash.h"

void intern_done(struct intern *set)
{
	arena_done(&set->strings);
	vector_done(&set->entries);
	free(set->slots);
	*set = (struct intern){ 0 };
}

static const void *store(struct intern *set, const void *bytes, size_t len)
{
	uint8_t *copy = arena_alloc(&set->strings, roundup(len + 1, sizeof(uint32_t)));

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
	return set->strings.bytes + set->entries.capacity * sizeof(struct interned) +
	       set->slot_count * sizeof(*set->slots);
}

#include "base/table.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/hash.h"

#define SLOTS_PER_TURN 32
#define SPARSE_ONE_IN 16
#define MIN_SHRUNK_CAPACITY 1024

static size_t aligned(size_t size)
{
	return (size + 7) & ~(size_t)7;
}

static size_t slot_size(const struct table *table)
{
	return aligned(table->key_size) + aligned(table->value_size);
}

static uint8_t *key_at(const struct table *table, size_t slot)
{
	return table->slots + slot * slot_size(table);
}

static uint8_t *value_at(const struct table *table, size_t slot)
{
	return key_at(table, slot) + aligned(table->key_size);
}

static uint32_t hash_key(const struct table *table, const void *key)
{
	return (uint32_t)hash_bytes(key, table->key_size) | UINT32_C(1) << 31;
}

/* The slot that holds key, or the free one where it belongs. */
static size_t probe(const struct table *table, const void *key, uint32_t hash)
{
	size_t mask = table->capacity - 1, slot = hash & mask;

	while (table->hashes[slot] && (table->hashes[slot] != hash ||
				       memcmp(key_at(table, slot), key, table->key_size) != 0))
		slot = (slot + 1) & mask;
	return slot;
}

static void resize(struct table *table, size_t capacity)
{
	struct table old = *table;

	table->capacity = capacity;
	table->hashes = xcalloc(table->capacity, sizeof(*table->hashes));
	table->slots = xreallocarray(NULL, table->capacity, slot_size(table));
	for (size_t from = 0; from < old.capacity; from++) {
		if (!old.hashes[from])
			continue;
		size_t to = probe(table, key_at(&old, from), old.hashes[from]);
		table->hashes[to] = old.hashes[from];
		memcpy(key_at(table, to), key_at(&old, from), slot_size(table));
	}
	table_done(&old);
}

void table_done(struct table *table)
{
	free(table->hashes);
	free(table->slots);
	*table = (struct table){ .key_size = table->key_size, .value_size = table->value_size };
}

void *table_find(const struct table *table, const void *key)
{
	if (!table->count)
		return NULL;

	size_t slot = probe(table, key, hash_key(table, key));
	return table->hashes[slot] ? value_at(table, slot) : NULL;
}

void table_prefetch(const struct table *table, const void *key)
{
	if (!table->count)
		return;

	size_t slot = hash_key(table, key) & (table->capacity - 1);
	__builtin_prefetch(&table->hashes[slot]);
	__builtin_prefetch(key_at(table, slot));
}

void *table_insert(struct table *table, const void *key, bool *added)
{
	if (table->count >= table->capacity / 4 * 3)
		resize(table, table->capacity ? table->capacity * 2 : 16);

	uint32_t hash = hash_key(table, key);
	size_t slot = probe(table, key, hash);

	if (added)
		*added = !table->hashes[slot];
	if (!table->hashes[slot]) {
		table->hashes[slot] = hash;
		table->count++;
		memcpy(key_at(table, slot), key, table->key_size);
		memset(value_at(table, slot), 0, table->value_size);
	}
	return value_at(table, slot);
}

bool table_remove(struct table *table, const void *key)
{
	if (!table->count)
		return false;

	size_t mask = table->capacity - 1, gap = probe(table, key, hash_key(table, key));
	if (!table->hashes[gap])
		return false;

	/* Close the gap with each later entry that a probe would no longer reach. */
	for (size_t slot = (gap + 1) & mask; table->hashes[slot]; slot = (slot + 1) & mask) {
		if (((slot - table->hashes[slot]) & mask) < ((slot - gap) & mask))
			continue;
		table->hashes[gap] = table->hashes[slot];
		memcpy(key_at(table, gap), key_at(table, slot), slot_size(table));
		gap = slot;
	}
	table->hashes[gap] = 0;
	table->count--;
	return true;
}

void *table_next(const struct table *table, size_t *position)
{
	while (*position < table->capacity) {
		size_t slot = (*position)++;

		if (table->hashes[slot])
			return value_at(table, slot);
	}
	return NULL;
}

void table_sweep(struct table *table, pthread_mutex_t *lock,
		 bool (*keep)(void *context, void *value), void *context)
{
	for (size_t slot = 0, is_done = false; !is_done;) {
		pthread_mutex_lock(lock);
		for (int i = 0; i < SLOTS_PER_TURN && slot < table->capacity; i++) {
			/* A removal may move the next entry into the slot. */
			if (table->hashes[slot] && !keep(context, value_at(table, slot)))
				table_remove(table, key_at(table, slot));
			else
				slot++;
		}
		is_done = slot >= table->capacity;
		/* After a storm. Few entries are left, so it is quick. */
		if (is_done && table->capacity > MIN_SHRUNK_CAPACITY &&
		    table->count < table->capacity / SPARSE_ONE_IN)
			resize(table, table->capacity / 4);
		pthread_mutex_unlock(lock);
	}
}

const void *table_key_of(const struct table *table, const void *value)
{
	return (const uint8_t *)value - aligned(table->key_size);
}

size_t table_memory_bytes(const struct table *table)
{
	return table->capacity * (sizeof(*table->hashes) + slot_size(table));
}

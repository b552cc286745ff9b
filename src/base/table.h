/*
 * A hash table whose keys and values have fixed sizes and are stored in it. Keys are compared
 * as bytes, so they must have no padding. Inserting or removing moves the values.
 */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct table {
	size_t key_size, value_size;
	size_t count, capacity;
	uint32_t *hashes; /* 0 marks a free slot */
	uint8_t *slots;
};

#define TABLE_OF(key_type, value_type) \
	((struct table){ .key_size = sizeof(key_type), .value_size = sizeof(value_type) })

/* Frees the memory, and leaves an empty table that can be used again. */
void table_done(struct table *table);

void *table_find(const struct table *table, const void *key);

/* Ahead of several look-ups in a large table, so that their waits for memory overlap. */
void table_prefetch(const struct table *table, const void *key);

/* The key's value, zeroed if it is new. added may be NULL. */
__attribute__((returns_nonnull)) void *table_insert(struct table *table, const void *key,
						    bool *added);

bool table_remove(struct table *table, const void *key);

/* The next value, starting from *position = 0, or NULL. The table must not change meanwhile. */
void *table_next(const struct table *table, size_t *position);

/*
 * Visits the entries of a table that other threads use under lock, and removes those for which keep
 * returns false. It takes the lock itself, for a few entries at a time, so that nobody waits long.
 * If the table changes in between, an entry may be missed or met twice.
 */
void table_sweep(struct table *table, pthread_mutex_t *lock,
		 bool (*keep)(void *context, void *value), void *context);

const void *table_key_of(const struct table *table, const void *value);
size_t table_memory_bytes(const struct table *table);

#define table_for_each(type, value, table)                        \
	for (size_t position_ = 0, once_ = 1; once_; once_ = 0)   \
		for (type * value; /* NOLINT(bugprone-macro-*) */ \
		     ((value) = table_next(table, &position_));)

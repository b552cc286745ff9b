/*
 * A set of byte strings, each stored once and known by an id that counts up from 0. It starts
 * zeroed. Stored bytes never move, are aligned for uint32_t, and are followed by a NUL.
 */
#pragma once

#include <stdint.h>

#include "base/arena.h"

struct interned {
	const void *bytes;
	uint32_t len;
	uint32_t hash;
};

struct intern {
	VECTOR(struct interned) entries; /* by id */
	uint32_t *slots; /* id + 1, or 0 if free */
	size_t slot_count;
	struct arena strings;
};

void intern_done(struct intern *set);

/* The caller caps len, well below 4 GiB. */
uint32_t intern_add(struct intern *set, const void *bytes, size_t len);

static inline size_t intern_count(const struct intern *set)
{
	return set->entries.count;
}

struct interned intern_get(const struct intern *set, uint32_t id);

size_t intern_memory_bytes(const struct intern *set);

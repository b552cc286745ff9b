/* Memory that stands for a process's, and a small assembly in it. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <string.h>

#include "base/alloc.h"
#include "proc/remote_memory.h"

#define FAKE_BASE 0x40000000ULL
#define FAKE_BYTES (40 * KIB)
#define FAKE_IMAGE_BYTES 1536
#define FAKE_SECTION_OFFSET 384
#define FAKE_SECTION_RVA 512
#define FAKE_METADATA 16 /* in the section */

struct fake_memory {
	struct remote_memory interface;
	uint8_t bytes[FAKE_BYTES];
	uint64_t used;
	int failure; /* of all reads, or 0 */
};

enum fake_type {
	NO_TYPE,
	CART,
	BASKET,
	LINE,
	MACHINE,
	ITERATOR,
	GLOBAL,
	FAKE_TYPES
};

enum fake_method {
	NO_METHOD,
	TOTAL,
	SERVE,
	ADD,
	PRICE,
	RESUME,
	DISPOSE,
	ITERATE,
	MAIN,
	FAKE_METHODS
};

static const struct {
	const char *space, *name;
	enum fake_method first;
	enum fake_type enclosing;
} fake_types[FAKE_TYPES] = {
	[CART] = { "Shop", "Cart", TOTAL, NO_TYPE },
	[BASKET] = { "Shop", "Basket`1", ADD, NO_TYPE },
	[LINE] = { "", "Line", PRICE, BASKET },
	[MACHINE] = { "", "<CheckOut>d__3", RESUME, CART },
	[ITERATOR] = { "", "<IShop-Items>d__4`1", ITERATE, CART },
	[GLOBAL] = { "", "Program", MAIN, NO_TYPE },
};

static const char *const fake_methods[FAKE_METHODS] = { "",	   "Total",    "Serve",
							"Add",	   "Price",    "MoveNext",
							"Dispose", "MoveNext", "Main" };

static inline int fake_read(struct remote_memory *interface, const struct remote_span *spans,
			    size_t count, void *out)
{
	const struct fake_memory *memory = (struct fake_memory *)interface;

	for (size_t i = 0; i < count && !memory->failure; out = (char *)out + spans[i++].len) {
		uint64_t at = spans[i].address - FAKE_BASE;

		if (at > FAKE_BYTES || spans[i].len > FAKE_BYTES - at)
			return -EFAULT;
		memcpy(out, memory->bytes + at, spans[i].len);
	}
	return memory->failure;
}

static inline void fake_keep(struct remote_memory *memory)
{
}

static inline uint8_t *fake_at(struct fake_memory *memory, uint64_t address)
{
	return memory->bytes + (address - FAKE_BASE);
}

static inline uint64_t fake_alloc(struct fake_memory *memory, size_t size)
{
	uint64_t address = FAKE_BASE + memory->used;

	memory->used += roundup(size, 8);
	return address;
}

/* These two return the address after what they wrote. */
static inline uint64_t fake_put(struct fake_memory *memory, uint64_t address, size_t size,
				uint64_t value)
{
	memcpy(fake_at(memory, address), &value, size);
	return address + size;
}

static inline uint64_t fake_text(struct fake_memory *memory, uint64_t address, const char *text)
{
	memcpy(fake_at(memory, address), text, strlen(text) + 1);
	return address + strlen(text) + 1;
}

/* 800 bytes, with indexes of index_size into the strings. */
static inline void fake_metadata(struct fake_memory *memory, uint64_t root, size_t index_size)
{
	const uint64_t tables = root + 64, strings = root + 512;
	uint64_t at, text = strings + 1;

	fake_text(memory, root, "BSJB");
	fake_put(memory, root + 12, 4, 4);
	fake_put(memory, root + 22, 2, 2);
	fake_text(memory, fake_put(memory, root + 24, 8, 64 | 448ULL << 32), "#~");
	fake_text(memory, fake_put(memory, root + 36, 8, 512 | 288ULL << 32), "#Strings");
	fake_put(memory, tables + 6, 1, index_size == 4);
	fake_put(memory, tables + 8, 8, 1 << 2 | 1 << 6 | 1 << 12 | 1ULL << 41);
	at = fake_put(memory, tables + 24, 4, FAKE_TYPES - 1);
	at = fake_put(memory, at, 4, FAKE_METHODS - 1);
	at = fake_put(memory, at, 4, 5); /* attributes, which lie between */
	at = fake_put(memory, at, 4, 3);
	for (int type = 1; type < FAKE_TYPES; type++) {
		at = fake_put(memory, at, 4, fake_types[type].enclosing ? 3 : 1);
		at = fake_put(memory, at, index_size, text - strings);
		text = fake_text(memory, text, fake_types[type].name);
		at = fake_put(memory, at, index_size, text - strings);
		text = fake_text(memory, text, fake_types[type].space);
		at = fake_put(memory, at + 4, 2, fake_types[type].first);
	}
	for (int method = 1; method < FAKE_METHODS; method++) {
		at = fake_put(memory, at + 8, index_size, text - strings) + 4;
		text = fake_text(memory, text, fake_methods[method]);
	}
	at += 5 * 6ULL;
	for (unsigned int type = 1; type < FAKE_TYPES; type++) {
		if (fake_types[type].enclosing)
			at = fake_put(memory, at, 4, type | fake_types[type].enclosing << 16);
	}
}

/* As a compiler writes it, or with 64 bits and as a loader maps it. Returns its base. */
static inline uint64_t fake_image(struct fake_memory *memory, bool is_mapped)
{
	uint64_t base = fake_alloc(memory, FAKE_IMAGE_BYTES), optional = base + 64 + 24;
	uint64_t size = is_mapped ? 240 : 224;
	uint64_t section = base + (is_mapped ? FAKE_SECTION_RVA : FAKE_SECTION_OFFSET);

	fake_text(memory, base, "MZ");
	fake_put(memory, base + 60, 4, 64);
	fake_text(memory, base + 64, "PE");
	fake_put(memory, base + 64 + 6, 2, 1);
	fake_put(memory, base + 64 + 20, 2, size);
	fake_put(memory, optional, 2, is_mapped ? 0x20b : 0x10b);
	fake_put(memory, optional + size - 16, 4, FAKE_SECTION_RVA);
	fake_put(memory, optional + size + 12, 4, FAKE_SECTION_RVA);
	fake_put(memory, optional + size + 16, 8, KIB | (uint64_t)FAKE_SECTION_OFFSET << 32);
	fake_put(memory, section + 8, 8, (FAKE_SECTION_RVA + FAKE_METADATA) | 800ULL << 32);
	fake_metadata(memory, section + FAKE_METADATA, is_mapped ? 4 : 2);
	return base;
}

/*
 * Small reads of a JVM's memory, a page at a time. As with a cursor, the first bad read sets
 * `failed` and later ones give zero, so a chain of pointers is followed through and checked once.
 */
#pragma once

#include "base/cursor.h"
#include "proc/remote_memory.h"

struct hotspot_reader {
	struct remote_memory *memory;
	struct hotspot_pages *pages;
	unsigned int page_reads; /* since the last refresh */
	bool failed;
	int outage; /* -ESRCH for good, or -ETIMEDOUT if that is what the last read met */
};

/* Takes memory over. */
void hotspot_reader_init(struct hotspot_reader *reader, struct remote_memory *memory);
void hotspot_reader_done(struct hotspot_reader *reader);
size_t hotspot_reader_memory_bytes(void);

/* Later reads see the JVM as it is from now on. Only so many pages are read between two. */
void hotspot_reader_refresh(struct hotspot_reader *reader);

/* Goes past the pages and past `failed`. Returns 0 or -errno. */
int hotspot_reader_fetch(struct hotspot_reader *reader, const struct remote_span *spans,
			 size_t count, void *out);

void hotspot_reader_copy(struct hotspot_reader *reader, uint64_t address, void *out, size_t len);
uint64_t hotspot_reader_uint(struct hotspot_reader *reader, uint64_t address, size_t size);

static inline uint64_t hotspot_reader_word(struct hotspot_reader *reader, uint64_t address)
{
	return hotspot_reader_uint(reader, address, sizeof(uint64_t));
}

/* Cut to fit. */
void hotspot_reader_string(struct hotspot_reader *reader, uint64_t address, char *out, size_t size);

/* A number in the JVM's UNSIGNED5 coding, which since JDK 20 has no zero bytes. */
uint32_t hotspot_unsigned5(struct cursor *cur, int major);

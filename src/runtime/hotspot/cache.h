/*
 * What has been read from a JVM, and whether it still holds. The JVM frees code and classes and
 * uses their addresses again. So each entry has witnesses: a few of the JVM's bytes, which would
 * differ if something else lay there. Those of all the entries that a sample used are read at once.
 */
#pragma once

#include "base/vector.h"
#include "runtime/hotspot/reader.h"

#define HOTSPOT_MAX_WITNESSES 7

struct hotspot_witness {
	uint64_t address, value;
};

struct hotspot_entry {
	uint64_t since_ns; /* before this time, something else may have lain there */
	uint64_t checked_ns; /* it held at this time */
	uint64_t in_use_ns; /* of the sample that it was last checked for */
	uint64_t stale_ns; /* it no longer did at this, or 0 */
	bool awaits_check;
	uint8_t witness_count;
	uint8_t witness_sizes[HOTSPOT_MAX_WITNESSES];
	struct hotspot_witness witnesses[HOTSPOT_MAX_WITNESSES];
};

struct hotspot_cache {
	uint64_t sample_ns;
	uint64_t now_ns; /* all pages of the reader are younger than this */
	VECTOR(struct hotspot_entry *) unchecked;
	VECTOR(void *) blocks;
	size_t bytes;
	size_t working_bytes; /* at the first hotspot_vm_expire() since it was cleared, or 0 */
	bool is_full;
	bool is_unloading; /* the JVM has of late, so nothing is believed without a check */
};

/* Zeroed memory that lasts until the cache is cleared, or NULL if there is no room. */
void *hotspot_cache_alloc(struct hotspot_cache *cache, size_t size);
void hotspot_cache_clear(struct hotspot_cache *cache);

void hotspot_cache_begin(struct hotspot_cache *cache, struct hotspot_reader *reader,
			 uint64_t sample_ns);

/* Reads a number and makes it a witness. Those that lie close should come in rising order. */
uint64_t hotspot_entry_witness(struct hotspot_entry *entry, struct hotspot_reader *reader,
			       uint64_t address, size_t size);

enum hotspot_verdict {
	HOTSPOT_USE, /* subject to hotspot_cache_confirm() */
	HOTSPOT_READ_AGAIN,
	HOTSPOT_IN_DOUBT, /* it was replaced at about the time of the sample */
};

enum hotspot_verdict hotspot_cache_consult(struct hotspot_cache *cache,
					   struct hotspot_entry *entry);

/* Has the entry checked even if it is known to have held at the time of the sample. */
void hotspot_cache_recheck(struct hotspot_cache *cache, struct hotspot_entry *entry);

/* Checks what awaits it, outside any sample. What cannot be read is left to the samples. */
void hotspot_cache_check_ahead(struct hotspot_cache *cache, struct hotspot_reader *reader);

bool hotspot_cache_confirm(struct hotspot_cache *cache, struct hotspot_reader *reader);

/*
 * What has been read from a process, and whether it still holds. A runtime frees code and uses its
 * addresses again. So each entry has witnesses: a few of the process's bytes, which would differ if
 * something else lay there. Those of all the entries that a sample used are read at once.
 */
#pragma once

#include "base/vector.h"
#include "runtime/live/reader.h"

#define LIVE_MAX_WITNESSES 7

struct live_witness {
	uint64_t address, value;
};

struct live_entry {
	uint64_t since_ns; /* before this time, something else may have lain there */
	uint64_t checked_ns; /* it held at this time */
	uint64_t in_use_ns; /* of the sample that it was last checked for */
	uint64_t stale_ns; /* it no longer did at this, or 0 */
	bool awaits_check;
	uint8_t witness_count;
	uint8_t witness_sizes[LIVE_MAX_WITNESSES];
	struct live_witness witnesses[LIVE_MAX_WITNESSES];
};

struct live_cache {
	uint64_t sample_ns;
	uint64_t now_ns; /* all pages of the reader are younger than this */
	VECTOR(struct live_entry *) unchecked;
	VECTOR(void *) blocks;
	size_t bytes;
	size_t working_bytes; /* at the first expiry since it was cleared, or 0 */
	bool is_full;
	bool is_unloading; /* the runtime has of late, so nothing is believed without a check */
};

/* Zeroed memory that lasts until the cache is cleared, or NULL if there is no room. */
void *live_cache_alloc(struct live_cache *cache, size_t size);
void live_cache_clear(struct live_cache *cache);

/* For each expiry: whether it holds twice what it did at the first, and so much that is gone. */
bool live_cache_has_doubled(struct live_cache *cache);

void live_cache_begin(struct live_cache *cache, struct live_reader *reader, uint64_t sample_ns);

/* The same, but keeps the pages of the last moment. Not for a heap whose objects move. */
void live_cache_begin_or_go_on(struct live_cache *cache, struct live_reader *reader,
			       uint64_t sample_ns);

/* Reads a number and makes it a witness. Those that lie close should come in rising order. */
uint64_t live_entry_witness(struct live_entry *entry, struct live_reader *reader, uint64_t address,
			    size_t size);

bool live_entries_agree(const struct live_entry *a, const struct live_entry *b);

enum live_verdict {
	LIVE_USE, /* subject to live_cache_confirm() */
	LIVE_READ_AGAIN,
	LIVE_IN_DOUBT, /* it was replaced at about the time of the sample */
};

enum live_verdict live_cache_consult(struct live_cache *cache, struct live_entry *entry);

/* Has the entry checked even if it is known to have held at the time of the sample. */
void live_cache_recheck(struct live_cache *cache, struct live_entry *entry);

/* Checks what awaits it, outside any sample. What cannot be read is left to the samples. */
void live_cache_check_ahead(struct live_cache *cache, struct live_reader *reader);

bool live_cache_confirm(struct live_cache *cache, struct live_reader *reader);

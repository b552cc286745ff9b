/*
 * Small reads of a process's memory, a page at a time. As with a cursor, the first bad read sets
 * `failed` and later ones give zero, so a chain of pointers is followed through and checked once.
 */
#pragma once

#include <stdatomic.h>

#include "base/cursor.h"
#include "proc/remote_memory.h"

/* A deep stack of which nothing is cached takes a few thousand. */
#define LIVE_MAX_PAGE_READS 8192

struct live_reader {
	struct remote_memory *memory;
	struct live_pages *pages; /* made when first needed */
	unsigned int page_reads; /* since the last refresh */
	bool failed, is_hopeless;
	int outage; /* -ESRCH for good, or -ETIMEDOUT if that is what the last read met */
};

/* One for all processes of a runtime, since one warning is enough. */
struct live_refusal {
	const char *what_has; /* as in "JavaScript has" */
	atomic_bool has_warned;
};

/* Takes memory over. */
void live_reader_init(struct live_reader *reader, struct remote_memory *memory);

/* For one that starts zeroed. Returns whether it is open, and tries again while there is hope. */
bool live_reader_open(struct live_reader *reader, pid_t pid, struct live_refusal *refusal);
void live_reader_done(struct live_reader *reader);
size_t live_reader_memory_bytes(const struct live_reader *reader);

/* Frees its pages, and says how much that was. */
size_t live_reader_evict(struct live_reader *reader);

/* Later reads see the process as it is from now on. Only so many pages are read between two. */
void live_reader_refresh(struct live_reader *reader);

/* Whether a read that has failed might succeed another time. */
static inline bool live_reader_is_hindered(const struct live_reader *reader)
{
	return reader->outage || reader->page_reads >= LIVE_MAX_PAGE_READS;
}

/* Goes past the pages and past `failed`. Returns 0 or -errno. */
int live_reader_fetch(struct live_reader *reader, const struct remote_span *spans, size_t count,
		      void *out);

void live_reader_copy(struct live_reader *reader, uint64_t address, void *out, size_t len);
uint64_t live_reader_uint(struct live_reader *reader, uint64_t address, size_t size);

static inline uint64_t live_reader_word(struct live_reader *reader, uint64_t address)
{
	return live_reader_uint(reader, address, sizeof(uint64_t));
}

/* Cut to fit. */
void live_reader_string(struct live_reader *reader, uint64_t address, char *out, size_t size);

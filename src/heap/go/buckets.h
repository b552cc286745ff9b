/*
 * Go's heap profiler draws an allocation about every MemProfileRate bytes, and counts it, and later
 * its end, in the bucket of its stack and size. Buckets are never freed, and form a list that grows
 * at its head. This reads them from the process, which is untrusted. It belongs to one thread.
 */
#pragma once

#include "heap/go/program.h"
#include "heap/go/tally.h"

/* Above the most that GODEBUG=profstackdepth allows. */
#define GO_MAX_STACK_DEPTH 1088

struct go_bucket {
	uint64_t address, object_bytes;
	uint32_t depth;
	bool has_changed; /* since its owner cleared this */
	struct go_counts counts, first_counts;
	uint64_t block; /* for its owner */
};

/* It starts zeroed, but for the first two. */
struct go_buckets {
	struct remote_memory *memory;
	struct go_profiler profiler;

	int64_t rate; /* not above 0 if the profiler is off */
	VECTOR(struct go_bucket) list;
	uint64_t newest_address;
	bool is_partial; /* some are past the limit, or make no sense */
};

/* Reads all counts again, and adds new buckets up to max_count. Fails as the memory does. */
int go_buckets_read(struct go_buckets *buckets, size_t max_count);

int go_buckets_read_stack(const struct go_buckets *buckets, const struct go_bucket *bucket,
			  uint64_t return_addresses[GO_MAX_STACK_DEPTH]);

void go_buckets_done(struct go_buckets *buckets);

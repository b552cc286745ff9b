#include "heap/go/buckets.h"

#include <errno.h>
#include <string.h>

#define MEMORY_PROFILE 1
#define MAX_OBJECT_BYTES (UINT64_C(1) << 48)

/* runtime.bucket. Its stack follows, and then a record. */
struct header {
	uint64_t next_of_hash, next, type, hash, object_bytes, depth;
};

/* runtime.memRecord. A cycle is added to the first once a collection has judged its objects. */
struct record {
	struct cycle {
		uint64_t allocations, frees, allocated_bytes, freed_bytes;
	} cycles[4];
};

static int read_at(const struct go_buckets *buckets, uint64_t address, void *out, size_t len)
{
	return buckets->memory->read(buckets->memory, &(struct remote_span){ address, len }, 1,
				     out);
}

static int read_header(const struct go_buckets *buckets, uint64_t address, struct header *header)
{
	int rc = read_at(buckets, address, header, sizeof(*header));

	if (rc == 0 && (header->type != MEMORY_PROFILE || header->depth > GO_MAX_STACK_DEPTH ||
			header->object_bytes > MAX_OBJECT_BYTES))
		return -EFAULT;
	return rc;
}

/* Sets the newest bucket's address, or 0 while there is none. */
static int read_head(struct go_buckets *buckets, uint64_t *address)
{
	struct go_variables *heads = &buckets->profiler.heads;

	for (size_t i = 0; i < heads->count; i++) {
		struct header header;
		int rc = read_at(buckets, heads->items[i], address, sizeof(*address));

		if (rc == 0)
			rc = read_header(buckets, *address, &header);
		if (rc == 0)
			*heads = (struct go_variables){ { heads->items[i] }, 1 };
		if (rc != -EFAULT)
			return rc;
	}
	*address = 0;
	return 0;
}

static int add_new_buckets(struct go_buckets *buckets, size_t max_count)
{
	size_t old_count = buckets->list.count;
	uint64_t head = 0;
	int rc = read_head(buckets, &head);

	for (uint64_t address = head; rc == 0 && address && address != buckets->newest_address;) {
		struct header header;

		rc = buckets->list.count < max_count ? read_header(buckets, address, &header)
						     : -ENOSPC;
		if (rc < 0)
			break;
		vector_push(&buckets->list, (struct go_bucket){ address, header.object_bytes,
								.depth = (uint32_t)header.depth });
		address = header.next;
	}
	if (rc < 0 && rc != -EFAULT && rc != -ENOSPC) {
		buckets->list.count = old_count;
		return rc;
	}
	buckets->is_partial |= rc < 0;
	buckets->newest_address = head ?: buckets->newest_address;
	return 0;
}

/* False if it was caught in a change, or is laid out otherwise. */
static bool take_record(struct go_bucket *bucket, const struct record *record)
{
	struct go_counts counts = { .judged = { record->cycles[0].allocations,
						record->cycles[0].frees } };

	for (size_t i = 0; i < ARRAY_SIZE(record->cycles); i++) {
		const struct cycle *cycle = &record->cycles[i];

		if (cycle->allocated_bytes != cycle->allocations * bucket->object_bytes ||
		    cycle->freed_bytes != cycle->frees * bucket->object_bytes)
			return false;
		counts.all.allocations += cycle->allocations;
		counts.all.frees += cycle->frees;
	}
	bucket->has_changed |= memcmp(&counts, &bucket->counts, sizeof(counts)) != 0;
	bucket->counts = counts;
	return true;
}

static int read_records(struct go_buckets *buckets)
{
	AUTO(free) struct record *records = xcalloc(REMOTE_MAX_SPANS, sizeof(*records));
	struct remote_span spans[REMOTE_MAX_SPANS];
	size_t refused = 0;

	for (size_t first = 0; first < buckets->list.count; first += REMOTE_MAX_SPANS) {
		struct go_bucket *some = &buckets->list.items[first];
		size_t count = MIN(buckets->list.count - first, REMOTE_MAX_SPANS);

		for (size_t i = 0; i < count; i++)
			spans[i] = (struct remote_span){ some[i].address + sizeof(struct header) +
								 some[i].depth * sizeof(uint64_t),
							 sizeof(*records) };

		int rc = buckets->memory->read(buckets->memory, spans, count, records);
		if (rc < 0)
			return rc;
		for (size_t i = 0; i < count; i++)
			refused += !take_record(&some[i], &records[i]);
	}
	/* A lock lets only a few change at once. */
	buckets->is_partial |= refused > 1 && refused > buckets->list.count / 2;
	return 0;
}

int go_buckets_read(struct go_buckets *buckets, size_t max_count)
{
	int rc = read_at(buckets, buckets->profiler.rate_address, &buckets->rate,
			 sizeof(buckets->rate));

	if (rc < 0 || buckets->rate <= 0)
		return rc;
	return add_new_buckets(buckets, max_count) ?: read_records(buckets);
}

int go_buckets_read_stack(const struct go_buckets *buckets, const struct go_bucket *bucket,
			  uint64_t return_addresses[GO_MAX_STACK_DEPTH])
{
	return bucket->depth ? read_at(buckets, bucket->address + sizeof(struct header),
				       return_addresses, bucket->depth * sizeof(uint64_t))
			     : 0;
}

void go_buckets_done(struct go_buckets *buckets)
{
	vector_done(&buckets->list);
}

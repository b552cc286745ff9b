#include "runtime/live/cache.h"

#include <errno.h>

#include "base/clock.h"
#include "base/io/read_scope.h"
#include "base/memory_budget.h"

#define MAX_BYTES (11 * MIB)
#define BLOCK_OVERHEAD 24
#define ASK_EVERY_BYTES (64 * KIB)

/* A span costs far more than a byte, so witnesses this close share one. */
#define MAX_SPAN_BYTES 384
#define ENTRIES_PER_READ (REMOTE_MAX_SPANS / LIVE_MAX_WITNESSES)

#define MOMENT_NS (2 * NS_PER_MS)
/* Where a change could be from any time in a longer spell, it is taken to precede the sample. */
#define MAX_DOUBT_NS (500 * NS_PER_MS)
/* How long an entry is believed when the process can no longer be asked. */
#define MAX_UNCHECKED_NS (2 * NS_PER_S)

void *live_cache_alloc(struct live_cache *cache, size_t size)
{
	size_t bytes = cache->bytes + size + BLOCK_OVERHEAD;

	if (bytes / ASK_EVERY_BYTES != cache->bytes / ASK_EVERY_BYTES) {
		bool is_over_share = bytes > memory_budget_share(2, MAX_BYTES);

		if (is_over_share || !memory_budget_allows(size + ASK_EVERY_BYTES)) {
			if (!is_over_share)
				read_scope_fail(-ENOMEM);
			cache->is_full = true;
			return NULL;
		}
	}

	void *block = xzalloc(size);
	vector_push(&cache->blocks, block);
	cache->bytes = bytes;
	return block;
}

void live_cache_clear(struct live_cache *cache)
{
	vector_for_each(block, &cache->blocks)
		free(*block);
	vector_done(&cache->blocks);
	vector_done(&cache->unchecked);
	cache->bytes = cache->working_bytes = 0;
	cache->is_full = false;
}

bool live_cache_has_doubled(struct live_cache *cache)
{
	cache->working_bytes = cache->working_bytes ?: cache->bytes;
	return cache->bytes > 2 * cache->working_bytes;
}

static void refresh(struct live_cache *cache, struct live_reader *reader)
{
	vector_for_each(entry, &cache->unchecked)
		(*entry)->awaits_check = false;
	cache->unchecked.count = 0;
	cache->now_ns = clock_now_ns();
	live_reader_refresh(reader);
}

void live_cache_begin(struct live_cache *cache, struct live_reader *reader, uint64_t sample_ns)
{
	refresh(cache, reader);
	cache->sample_ns = MIN(sample_ns, cache->now_ns);
}

void live_cache_begin_or_go_on(struct live_cache *cache, struct live_reader *reader,
			       uint64_t sample_ns)
{
	if (sample_ns > cache->now_ns || cache->unchecked.count || cache->is_unloading ||
	    clock_now_ns() > cache->now_ns + MOMENT_NS) {
		live_cache_begin(cache, reader, sample_ns);
		return;
	}
	cache->sample_ns = sample_ns;
	reader->page_reads = 0;
}

uint64_t live_entry_witness(struct live_entry *entry, struct live_reader *reader, uint64_t address,
			    size_t size)
{
	uint64_t value = live_reader_uint(reader, address, size);

	if (entry->witness_count < LIVE_MAX_WITNESSES) {
		entry->witness_sizes[entry->witness_count] = (uint8_t)size;
		entry->witnesses[entry->witness_count++] = (struct live_witness){ address, value };
	}
	return value;
}

bool live_entries_agree(const struct live_entry *a, const struct live_entry *b)
{
	return a->witness_count == b->witness_count &&
	       memcmp(a->witnesses, b->witnesses, a->witness_count * sizeof(*a->witnesses)) == 0;
}

void live_cache_recheck(struct live_cache *cache, struct live_entry *entry)
{
	if (entry->awaits_check || !entry->witness_count)
		return;
	entry->awaits_check = true;
	vector_push(&cache->unchecked, entry);
}

enum live_verdict live_cache_consult(struct live_cache *cache, struct live_entry *entry)
{
	if (cache->sample_ns < entry->since_ns)
		return LIVE_IN_DOUBT;
	if (cache->sample_ns <= entry->checked_ns)
		return LIVE_USE;
	if (!entry->stale_ns) {
		live_cache_recheck(cache, entry);
		return LIVE_USE;
	}
	if (cache->sample_ns < entry->stale_ns &&
	    entry->stale_ns - entry->checked_ns < MAX_DOUBT_NS)
		return LIVE_IN_DOUBT;
	return LIVE_READ_AGAIN;
}

/* The spans that cover some witnesses, and where each witness will be in what is read. */
struct plan {
	struct remote_span spans[REMOTE_MAX_SPANS];
	uint32_t places[REMOTE_MAX_SPANS];
	size_t span_count, place_count, bytes;
};

static void plan_witness(struct plan *plan, const struct live_witness *witness, size_t size)
{
	struct remote_span *span = &plan->spans[plan->span_count ? plan->span_count - 1 : 0];

	if (!plan->span_count || witness->address - span->address > MAX_SPAN_BYTES) {
		span = &plan->spans[plan->span_count++];
		*span = (struct remote_span){ .address = witness->address };
	}

	size_t span_place = plan->bytes - span->len, offset = witness->address - span->address;
	span->len = MAX(span->len, offset + size);
	plan->bytes = span_place + span->len;
	plan->places[plan->place_count++] = (uint32_t)(span_place + offset);
}

static void judge(const struct live_cache *cache, struct live_entry *entry, bool holds)
{
	if (holds) {
		entry->checked_ns = cache->now_ns;
		entry->in_use_ns = cache->sample_ns;
	} else {
		entry->stale_ns = clock_now_ns();
	}
}

/* Judges the entries, unless it returns -errno. */
static int check(const struct live_cache *cache, struct live_reader *reader,
		 struct live_entry **entries, size_t count)
{
	struct plan plan;

	plan.span_count = plan.place_count = plan.bytes = 0;
	for (size_t i = 0; i < count; i++) {
		for (size_t j = 0; j < entries[i]->witness_count; j++)
			plan_witness(&plan, &entries[i]->witnesses[j],
				     entries[i]->witness_sizes[j]);
	}

	AUTO(free) uint8_t *bytes = xmalloc(plan.bytes + 1);
	int rc = live_reader_fetch(reader, plan.spans, plan.span_count, bytes);
	for (size_t i = 0, place = 0; rc == 0 && i < count; i++) {
		bool holds = true;

		for (size_t j = 0; j < entries[i]->witness_count; j++) {
			const struct live_witness *witness = &entries[i]->witnesses[j];

			/* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult) */
			holds &= !memcmp(bytes + plan.places[place++], &witness->value,
					 entries[i]->witness_sizes[j]);
		}
		judge(cache, entries[i], holds);
	}
	return rc;
}

static void check_alone(const struct live_cache *cache, struct live_reader *reader,
			struct live_entry *entry)
{
	int rc = reader->outage ?: check(cache, reader, &entry, 1);
	bool is_old = cache->sample_ns > entry->checked_ns + MAX_UNCHECKED_NS;

	if (rc == -EFAULT || (rc < 0 && (is_old || cache->is_unloading)))
		judge(cache, entry, false);
}

void live_cache_check_ahead(struct live_cache *cache, struct live_reader *reader)
{
	cache->now_ns = clock_now_ns();
	for (size_t first = 0; first < cache->unchecked.count; first += ENTRIES_PER_READ) {
		if (check(cache, reader, cache->unchecked.items + first,
			  MIN(cache->unchecked.count - first, ENTRIES_PER_READ)) < 0)
			break;
	}
	refresh(cache, reader);
}

bool live_cache_confirm(struct live_cache *cache, struct live_reader *reader)
{
	bool all_hold = true;

	for (size_t first = 0; first < cache->unchecked.count; first += ENTRIES_PER_READ) {
		struct live_entry **entries = cache->unchecked.items + first;
		size_t count = MIN(cache->unchecked.count - first, ENTRIES_PER_READ);
		bool judged = check(cache, reader, entries, count) == 0;

		for (size_t i = 0; i < count; i++) {
			if (!judged)
				check_alone(cache, reader, entries[i]);
			entries[i]->awaits_check = false;
			all_hold &= !entries[i]->stale_ns;
		}
	}
	cache->unchecked.count = 0;
	if (!all_hold)
		refresh(cache, reader);
	return all_hold;
}

#include "pipeline/heap/heap_ledger.h"

#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory_budget.h"
#include "base/table.h"
#include "base/threads/thread.h"
#include "pipeline/heap/heap_owners.h"
#include "profile/heap.h"

#define MAX_BLOCKS (memory_budget_share(4, 64 * MIB) / (2 * sizeof(struct block)))
#define MAX_RANGES (memory_budget_share(8, 16 * MIB) / (3 * sizeof(struct mapped_range)))
/* A sample is sent just after its block is entered, unless its thread is held up between. */
#define SAMPLE_PATIENCE_NS (2 * NS_PER_S)
/* Longer than a stack can wait for its container's name. */
#define STACK_PATIENCE_NS (20 * NS_PER_S)
#define GO_MAPPER "runtime.callCgoMmap"

enum block_kind {
	BLOCK_ALLOCATED,
	BLOCK_MAPPED,
	BLOCK_TALLIED,
};

struct block {
	struct heap_owner *owner;
	enum block_kind kind;
	bool has_stack, was_swept, is_unjudged;
	uint32_t stack_id;
	uint64_t since_ns;
	struct heap_amounts allocated, in_use;
	uint64_t mapped_bytes; /* that are left of it */
	double scale;
};

struct heap_ledger {
	struct event_source source;
	struct heap_owners owners;
	struct heap_amounts allocated, in_use; /* in the profile */
	uint64_t unjudged_bytes;
	uint64_t horizon_ns;

	pthread_mutex_t lock;
	struct table blocks;
};

struct heap_ledger *heap_ledger_new(struct event_source source)
{
	struct heap_ledger *ledger = xzalloc(sizeof(*ledger));

	ledger->source = source;
	heap_owners_init(&ledger->owners);
	ledger->blocks = TABLE_OF(uint64_t, struct block);
	pthread_mutex_init(&ledger->lock, NULL);
	return ledger;
}

void heap_ledger_free(struct heap_ledger *ledger)
{
	heap_owners_done(&ledger->owners);
	table_done(&ledger->blocks);
	pthread_mutex_destroy(&ledger->lock);
	free(ledger);
}

/* Rounds up or down by the block's number, which is random, so that sums have no bias. */
static uint64_t objects_of(const struct heap_change *change)
{
	return (change->weight + (change->block >> 1) % change->size) / change->size;
}

/* NULL if there is no room. */
static struct block *add_block(struct heap_ledger *ledger, const struct event *event, uint64_t id,
			       enum block_kind kind)
{
	if (ledger->blocks.count >= MAX_BLOCKS)
		return NULL;

	struct heap_owner *owner = heap_owners_get(&ledger->owners, event->pid);
	struct block *block = table_insert(&ledger->blocks, &id, NULL);
	if (block->owner)
		block->owner->block_count--;
	*block = (struct block){ .owner = owner, .kind = kind, .since_ns = event->time_ns };
	owner->block_count++;
	owner->began_ns = owner->began_ns ?: event->time_ns;
	return block;
}

static void set_mapped_bytes(struct block *block, uint64_t bytes)
{
	block->mapped_bytes = bytes;
	block->in_use = (struct heap_amounts){ bytes ? block->allocated.objects : 0,
					       (uint64_t)((double)bytes * block->scale) };
}

static uint64_t page_end(uint64_t address, uint64_t size)
{
	return (address + size + (uint64_t)getpagesize() - 1) & -(uint64_t)getpagesize();
}

static void release(struct heap_ledger *ledger, struct mapped_range part)
{
	struct block *block = table_find(&ledger->blocks, &part.block);

	if (block)
		set_mapped_bytes(block, block->mapped_bytes - (part.end - part.start));
}

/* Returns whether any of it was writable memory that we know of. */
static bool unmap(struct heap_ledger *ledger, struct heap_owner *owner, uint64_t address,
		  uint64_t size)
{
	struct mapped_range part;
	bool was_known = false;

	while (mapped_ranges_take(&owner->ranges, address, page_end(address, size), &part)) {
		was_known |= !part.is_reserved;
		release(ledger, part);
	}
	return was_known;
}

/* Gives `range`'s state to the known parts that have the other. Returns how large those are. */
static uint64_t protect(struct heap_ledger *ledger, struct heap_owner *owner,
			struct mapped_range range)
{
	VECTOR(struct mapped_range) parts = { 0 };
	struct mapped_range part;
	uint64_t bytes = 0;

	while (mapped_ranges_take(&owner->ranges, range.start, range.end, &part)) {
		if (part.is_reserved != range.is_reserved) {
			release(ledger, part);
			part.block = range.block;
			part.is_reserved = range.is_reserved;
			bytes += part.end - part.start;
		}
		vector_push(&parts, part);
	}
	vector_for_each(each, &parts)
		mapped_ranges_add(&owner->ranges, *each);
	vector_done(&parts);
	return bytes;
}

/* Returns how many bytes the range's block has. */
static uint64_t change_ranges(struct heap_ledger *ledger, struct heap_owner *owner,
			      const struct heap_change *change, uint64_t block)
{
	enum heap_action action = change->action;
	struct mapped_range range = { change->address, page_end(change->address, change->size),
				      block,
				      action == HEAP_RESERVE || action == HEAP_DECOMMIT ||
					      action == HEAP_FIND_RESERVED };
	bool has_room = ledger->owners.range_count < MAX_RANGES;

	if (action == HEAP_FIND_MAPPED || action == HEAP_FIND_RESERVED) {
		if (has_room)
			mapped_ranges_fill(&owner->ranges, range);
		return 0;
	}
	if (has_room && (action == HEAP_COMMIT || action == HEAP_DECOMMIT))
		return protect(ledger, owner, range);
	if (action == HEAP_COMMIT)
		return 0;

	/* What is moved may be a file's, unless we know it. */
	bool is_anonymous = action == HEAP_MOVE
				    ? unmap(ledger, owner, change->old_address, change->old_size)
				    : action != HEAP_UNMAP;
	unmap(ledger, owner, change->address, change->size);
	if (!is_anonymous || !has_room || range.end < range.start)
		return 0;
	mapped_ranges_add(&owner->ranges, range);
	return range.end - range.start;
}

static void apply_mapping(struct heap_ledger *ledger, const struct event *event)
{
	const struct heap_change *change = &event->heap;
	struct heap_owner *owner = heap_owners_get(&ledger->owners, event->pid);
	size_t count_before = owner->ranges.count;
	uint64_t id = change->size && ledger->blocks.count < MAX_BLOCKS ? change->block : 0;
	uint64_t bytes = change_ranges(ledger, owner, change, id);

	ledger->owners.range_count += owner->ranges.count - count_before;
	if (!id || !bytes)
		return;

	struct block *block = add_block(ledger, event, id, BLOCK_MAPPED);
	block->scale = (double)change->weight / (double)change->size;
	block->allocated.objects = objects_of(change);
	set_mapped_bytes(block, bytes);
	block->allocated.bytes = block->in_use.bytes;
}

static void take_tally(struct block *block, const struct heap_change *tally)
{
	block->allocated = tally->allocated;
	block->in_use = tally->in_use;
	block->is_unjudged = tally->is_unjudged;
	block->owner->is_tallied = true;
}

enum heap_verdict heap_ledger_take_sample(struct heap_ledger *ledger, const struct event *event)
{
	const struct heap_change *change = &event->sample.heap;
	bool is_tally = change->action == HEAP_TALLY;

	LOCK_SCOPE(&ledger->lock);
	/* The change of a mapping has come just before. */
	if (!is_tally && (change->action != HEAP_ALLOCATE || !change->size)) {
		if (table_find(&ledger->blocks, &change->block))
			return HEAP_FOLLOWED;
		return ledger->blocks.count < MAX_BLOCKS && ledger->owners.range_count < MAX_RANGES
			       ? HEAP_NOTHING_GAINED
			       : HEAP_NO_ROOM;
	}

	struct block *block =
		add_block(ledger, event, change->block, is_tally ? BLOCK_TALLIED : BLOCK_ALLOCATED);
	if (!block)
		return HEAP_NO_ROOM;
	if (is_tally)
		take_tally(block, change);
	else
		block->in_use = block->allocated =
			(struct heap_amounts){ objects_of(change), change->weight };
	return HEAP_FOLLOWED;
}

void heap_ledger_apply(struct heap_ledger *ledger, const struct event *event)
{
	LOCK_SCOPE(&ledger->lock);
	if (event->type == EVENT_HEAP_CHANGE && event->heap.action == HEAP_TALLY) {
		struct block *block = table_find(&ledger->blocks, &event->heap.block);

		if (block)
			take_tally(block, &event->heap);
	} else if (event->type == EVENT_HEAP_CHANGE) {
		apply_mapping(ledger, event);
	} else {
		heap_owners_apply(&ledger->owners, event);
	}
}

void heap_ledger_set_stack(struct heap_ledger *ledger, uint64_t id, uint32_t stack_id)
{
	LOCK_SCOPE(&ledger->lock);
	struct block *block = table_find(&ledger->blocks, &id);

	if (block) {
		block->stack_id = stack_id;
		block->has_stack = true;
	}
}

static bool note_live_block(void *context, uint64_t id, uint64_t since_ns)
{
	struct heap_ledger *ledger = context;
	struct block *block = table_find(&ledger->blocks, &id);

	if (!block)
		return since_ns + SAMPLE_PATIENCE_NS > ledger->horizon_ns;
	block->was_swept = true;
	return !block->owner->ended_ns;
}

static void find_freed_blocks(struct heap_ledger *ledger)
{
	int rc = ledger->source.sweep_heap(ledger->source.context, note_live_block, ledger);

	table_for_each(struct block, block, &ledger->blocks) {
		if (rc == 0 && block->kind == BLOCK_ALLOCATED && !block->was_swept &&
		    !block->owner->is_settled)
			block->in_use = (struct heap_amounts){ 0 };
		block->was_swept = false;
	}
	vector_for_each(owner, &ledger->owners.all)
		(*owner)->is_settled = (*owner)->ended_ns;
}

/* With cgo, Go's runtime maps its heap through the C library, and the tallies have that. */
static bool holds_tallied_heap(const struct profile *profile, const struct block *block)
{
	if (block->kind != BLOCK_MAPPED || !block->owner->is_tallied)
		return false;

	struct stack stack = profile_stack(profile, block->stack_id);
	for (size_t i = 0; i < stack.depth; i++) {
		const char *name = profile_frame(profile, frame_path_at(stack.frames, i)).name;

		if (strncmp(name, GO_MAPPER, strlen(GO_MAPPER)) == 0)
			return true;
	}
	return false;
}

static void add_amounts(struct heap_amounts *total, struct heap_amounts more)
{
	total->objects += more.objects;
	total->bytes += more.bytes;
}

static void write_block(struct heap_ledger *ledger, struct profile *profile, struct block *block)
{
	if (!block->has_stack || holds_tallied_heap(profile, block))
		return;
	if (block->owner->is_gone)
		block->in_use = (struct heap_amounts){ 0 };

	const int64_t values[HEAP_COLUMN_COUNT] = {
		[HEAP_COLUMN_ALLOC_OBJECTS] = (int64_t)block->allocated.objects,
		[HEAP_COLUMN_ALLOC_SPACE] = (int64_t)block->allocated.bytes,
		[HEAP_COLUMN_INUSE_OBJECTS] = (int64_t)block->in_use.objects,
		[HEAP_COLUMN_INUSE_SPACE] = (int64_t)block->in_use.bytes,
	};
	struct stack stack = profile_stack(profile, block->stack_id);

	stack.count = block->in_use.bytes;
	stack.values = values;
	profile_add_stack(profile, stack);
	add_amounts(&ledger->allocated, block->allocated);
	add_amounts(&ledger->in_use, block->in_use);
	ledger->unjudged_bytes += block->is_unjudged ? block->in_use.bytes : 0;
}

static bool has_ended(const struct heap_ledger *ledger, const struct block *block)
{
	return (block->owner->is_gone || (block->kind != BLOCK_TALLIED && !block->in_use.bytes)) &&
	       (block->has_stack || block->since_ns + STACK_PATIENCE_NS < ledger->horizon_ns);
}

void heap_ledger_tidy(struct heap_ledger *ledger, struct profile *profile, uint64_t horizon_ns)
{
	VECTOR(uint64_t) ended = { 0 };

	LOCK_SCOPE(&ledger->lock);
	ledger->horizon_ns = horizon_ns;
	find_freed_blocks(ledger);
	heap_owners_find_gone(&ledger->owners, ledger->horizon_ns);
	table_for_each(struct block, block, &ledger->blocks) {
		if (!has_ended(ledger, block))
			continue;
		write_block(ledger, profile, block);
		block->owner->block_count--;
		vector_push(&ended, *(const uint64_t *)table_key_of(&ledger->blocks, block));
	}
	vector_for_each(id, &ended)
		table_remove(&ledger->blocks, id);
	vector_done(&ended);
	heap_owners_forget_empty(&ledger->owners);
}

void heap_ledger_note_survivors(struct heap_ledger *ledger, uint64_t end_ns)
{
	LOCK_SCOPE(&ledger->lock);
	ledger->owners.outlived_ns = end_ns;
}

void heap_ledger_finish(struct heap_ledger *ledger, struct profile *profile,
			struct summary_heap *totals)
{
	LOCK_SCOPE(&ledger->lock);
	find_freed_blocks(ledger);
	heap_owners_find_gone(&ledger->owners, ledger->horizon_ns);
	table_for_each(struct block, block, &ledger->blocks)
		block->owner->last_bytes += block->in_use.bytes;
	heap_owners_keep_fullest_moment(&ledger->owners);
	table_for_each(struct block, block, &ledger->blocks)
		write_block(ledger, profile, block);
	table_done(&ledger->blocks);
	totals->allocated = ledger->allocated;
	totals->in_use = ledger->in_use;
	totals->go_unjudged_bytes = ledger->unjudged_bytes;
}

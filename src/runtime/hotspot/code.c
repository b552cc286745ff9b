#include "runtime/hotspot/code.h"

#include <errno.h>

#include "runtime/hotspot/state.h"

#define FREE_SEGMENT 0xff
#define MAX_HOPS 16384
#define MAX_BLOCKS (1 << 20)
#define BLOCKS_PER_REFRESH 256
#define EXCERPT_BYTES 128
#define READ_AROUND_PC_BYTES 24 /* to tell whether a frame is being built or left */
#define EXCERPT_SLOTS 2048
#define RECENT_SLOTS 16381
#define RECENT_STRETCH_BYTES 256
#define CACHE_LINE_BYTES 64
#define PREFETCHED_BYTES offsetof(struct hotspot_blob, entry.witnesses[4])

struct hotspot_excerpt {
	const struct hotspot_code *code;
	uint64_t address;
	uint8_t bytes[EXCERPT_BYTES];
};

/* Each byte of the segment map tells how far back to go towards the start of the block. */
static uint64_t find_block(struct hotspot_vm *vm, uint64_t pc)
{
	const struct hotspot_heap *heap = vm->heaps, *end = heap + vm->heap_count;

	while (heap < end && (pc < heap->low || pc >= heap->high))
		heap++;
	if (heap == end)
		return 0;

	uint64_t segment = (pc - heap->low) >> heap->segment_shift;
	vm->reader.failed = false;
	for (size_t hops = 0; hops < MAX_HOPS; hops++) {
		uint64_t back = live_reader_uint(&vm->reader, heap->segment_map + segment, 1);

		if (vm->reader.failed || back == FREE_SEGMENT || back > segment)
			break;
		if (!back)
			return heap->low + (segment << heap->segment_shift);
		segment -= back;
	}
	return 0;
}

static void note_displaced(void *blob)
{
	((struct hotspot_blob *)blob)->is_displaced = true;
}

static struct hotspot_blob **recent_slot(const struct hotspot_vm *vm, uint64_t pc)
{
	return &vm->recent_blobs[pc / RECENT_STRETCH_BYTES % RECENT_SLOTS];
}

static struct hotspot_blob *known_blob(struct hotspot_vm *vm, uint64_t pc)
{
	if (!vm->recent_blobs && vm->blobs.count)
		vm->recent_blobs = live_cache_alloc(&vm->cache, RECENT_SLOTS * sizeof(void *));
	if (!vm->recent_blobs)
		return live_ranges_find(&vm->blobs, pc);

	struct hotspot_blob **slot = recent_slot(vm, pc);
	if (!*slot || pc < (*slot)->code.start || pc >= (*slot)->code.end || (*slot)->is_displaced)
		*slot = live_ranges_find(&vm->blobs, pc);
	return *slot;
}

/* A busy JVM leaves nothing of ours in the CPU's caches. This way the misses overlap. */
static void prefetch_blobs(const struct hotspot_vm *vm, const uint64_t *pcs, size_t count)
{
	for (size_t i = 0; i < count; i++)
		__builtin_prefetch(recent_slot(vm, pcs[i]));
	for (size_t i = 0; i < count; i++) {
		const char *blob = (const char *)*recent_slot(vm, pcs[i]);

		for (size_t at = 0; blob && at < PREFETCHED_BYTES; at += CACHE_LINE_BYTES)
			__builtin_prefetch(blob + at);
	}
}

void hotspot_code_foresee(struct hotspot_vm *vm, const uint64_t *pcs, size_t count,
			  uint64_t sample_ns)
{
	if (vm->recent_blobs)
		prefetch_blobs(vm, pcs, count);
	for (size_t i = 0; i < count; i++) {
		struct hotspot_blob *blob = known_blob(vm, pcs[i]);

		if (!blob || blob->entry.stale_ns || blob->entry.checked_ns >= sample_ns)
			continue;
		__builtin_prefetch(blob->scopes);
		__builtin_prefetch(blob->code.method);
		live_cache_recheck(&vm->cache, &blob->entry);
	}
}

static const struct hotspot_code *with_method(struct hotspot_vm *vm, struct hotspot_blob *blob)
{
	if (blob->method_address)
		hotspot_method_of_code(vm, blob->method_address, &blob->code.method);
	return &blob->code;
}

const struct hotspot_code *hotspot_code_at(struct hotspot_vm *vm, uint64_t pc)
{
	if (pc < vm->facts.code_low || pc >= vm->facts.code_high)
		return NULL;

	struct hotspot_blob *known = known_blob(vm, pc);
	if (known) {
		enum live_verdict verdict = live_cache_consult(&vm->cache, &known->entry);

		if (verdict != LIVE_READ_AGAIN)
			return verdict == LIVE_USE ? with_method(vm, known) : NULL;
	}

	uint64_t block = find_block(vm, pc);
	struct hotspot_blob *blob = block ? hotspot_blob_read(vm, block, pc) : NULL;
	if (!blob)
		return NULL;
	live_ranges_put(&vm->blobs, (struct live_range){ blob->code.start, blob->code.end, blob },
			note_displaced);
	if (blob->method_address)
		blob->entry.since_ns = hotspot_unloads_poll(vm).code_ns;
	return vm->cache.sample_ns < blob->entry.since_ns ? NULL : with_method(vm, blob);
}

/* Where that one belongs, whatever is there now; or NULL. */
static struct hotspot_excerpt *place_of_excerpt(struct hotspot_vm *vm, uint64_t address)
{
	if (!vm->excerpts)
		vm->excerpts = live_cache_alloc(&vm->cache, EXCERPT_SLOTS * sizeof(*vm->excerpts));
	return vm->excerpts ? &vm->excerpts[address / EXCERPT_BYTES % EXCERPT_SLOTS] : NULL;
}

void hotspot_code_foresee_leaf(struct hotspot_vm *vm, uint64_t pc)
{
	struct hotspot_blob *blob = known_blob(vm, pc);

	if (!blob || blob->entry.stale_ns || blob->code.kind == HOTSPOT_INTERPRETER)
		return;

	uint64_t first = MAX(pc - READ_AROUND_PC_BYTES, blob->code.start);
	uint64_t end = MIN(pc + READ_AROUND_PC_BYTES, blob->code.end);
	for (uint64_t address = first - first % EXCERPT_BYTES; address < end;
	     address += EXCERPT_BYTES) {
		const struct hotspot_excerpt *excerpt = place_of_excerpt(vm, address);

		if (!excerpt || (excerpt->code == &blob->code && excerpt->address == address) ||
		    vm->wanted_excerpts.count == REMOTE_MAX_SPANS)
			continue;
		vector_push(&vm->wanted_excerpts,
			    (struct hotspot_wanted_excerpt){ &blob->code, address });
		live_cache_recheck(&vm->cache, &blob->entry);
	}
}

void hotspot_code_read_foreseen(struct hotspot_vm *vm)
{
	size_t count = vm->wanted_excerpts.count;
	struct remote_span spans[REMOTE_MAX_SPANS];

	if (!count)
		return;
	vm->wanted_excerpts.count = 0;
	for (size_t i = 0; i < count; i++)
		spans[i] =
			(struct remote_span){ vm->wanted_excerpts.items[i].address, EXCERPT_BYTES };

	AUTO(free) uint8_t *bytes = xmalloc(count * EXCERPT_BYTES);
	if (live_reader_fetch(&vm->reader, spans, count, bytes) < 0)
		return;
	for (size_t i = 0; i < count; i++) {
		struct hotspot_excerpt *excerpt = place_of_excerpt(vm, spans[i].address);

		excerpt->code = vm->wanted_excerpts.items[i].code;
		excerpt->address = spans[i].address;
		memcpy(excerpt->bytes, bytes + i * EXCERPT_BYTES, EXCERPT_BYTES);
	}
}

static const uint8_t *excerpt_at(struct hotspot_vm *vm, const struct hotspot_code *code,
				 uint64_t address)
{
	struct hotspot_excerpt *excerpt = place_of_excerpt(vm, address);

	if (!excerpt)
		return NULL;
	if (excerpt->code != code || excerpt->address != address) {
		vm->reader.failed = false;
		live_reader_copy(&vm->reader, address, excerpt->bytes, EXCERPT_BYTES);
		excerpt->code = vm->reader.failed ? NULL : code;
		excerpt->address = address;
	}
	return excerpt->code ? excerpt->bytes : NULL;
}

bool hotspot_code_read(struct hotspot_vm *vm, const struct hotspot_code *code, uint64_t address,
		       void *out, size_t len)
{
	if (address < code->start || address > code->end || len > code->end - address)
		return false;
	for (size_t done = 0; done < len;) {
		size_t offset = (address + done) % EXCERPT_BYTES;
		size_t part = MIN(len - done, EXCERPT_BYTES - offset);
		const uint8_t *bytes = excerpt_at(vm, code, address + done - offset);

		if (!bytes)
			return false;
		memcpy((uint8_t *)out + done, bytes + offset, part);
		done += part;
	}
	return true;
}

/* A second try gets past a full cache, or a method that was cached and has been unloaded. */
static const struct hotspot_code *read_confirmed(struct hotspot_vm *vm, uint64_t block)
{
	for (int tries = 0; tries < 2; tries++) {
		struct hotspot_blob *blob = hotspot_blob_read(vm, block, 0);
		const struct hotspot_code *code = blob ? with_method(vm, blob) : NULL;

		if (hotspot_vm_confirm(vm) && !vm->cache.is_full)
			return code;
		hotspot_vm_begin(vm, UINT64_MAX);
	}
	return NULL;
}

/* The first block from that segment on, or 0. Only the segment map stays right as blocks merge. */
static uint64_t next_block(struct hotspot_vm *vm, const struct hotspot_heap *heap,
			   uint64_t *segment)
{
	vm->reader.failed = false;

	uint64_t memory = heap->address + vm->layout.value[HS_HEAP_MEMORY];
	uint64_t committed = hotspot_field(vm, memory, HS_SPACE_COMMITTED);
	uint64_t count =
		(MAX(MIN(committed, heap->high), heap->low) - heap->low) >> heap->segment_shift;

	while (*segment < count && !vm->reader.failed) {
		uint64_t at = (*segment)++;

		if (!live_reader_uint(&vm->reader, heap->segment_map + at, 1) && !vm->reader.failed)
			return heap->low + (at << heap->segment_shift);
	}
	return 0;
}

int hotspot_code_for_each(struct hotspot_vm *vm,
			  bool (*visit)(void *context, const struct hotspot_code *code),
			  void *context)
{
	size_t count = 0;

	hotspot_vm_begin(vm, UINT64_MAX);
	for (size_t i = 0; i < vm->heap_count && !vm->reader.outage; i++) {
		uint64_t segment = 0, block;

		while (!vm->reader.outage && (block = next_block(vm, &vm->heaps[i], &segment))) {
			if (++count > MAX_BLOCKS)
				return -E2BIG;
			if (count % BLOCKS_PER_REFRESH == 0)
				hotspot_vm_begin(vm, UINT64_MAX);

			const struct hotspot_code *code = read_confirmed(vm, block);
			if (code && !visit(context, code))
				return 0;
		}
	}
	return vm->reader.outage;
}

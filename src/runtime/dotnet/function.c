#include "runtime/dotnet/function.h"

#define MAP_TOP_SHIFT 49
#define MAP_BOTTOM_SHIFT 17
#define MAP_LEVEL_BITS 8
#define MAP_POINTER_TAG 1ULL
#define MAX_FRAGMENTS 256
#define SECTION_IS_FREEABLE 1
#define SECTION_IS_HEAP 2
#define SECTION_IS_STUBS 4

#define HEAP_MAP_BASE 32
#define HEAP_MAP 40
#define NIBBLE_BYTES 32 /* of code */
#define NIBBLES_PER_WORD 8
#define CODE_ALIGNMENT 4
#define LAST_PLACE_NIBBLE 8
#define MAX_METHOD_BYTES MIB
#define LAST_STUB_KIND 15
#define HEADER_METHOD 24
#define HEADER_FUNCTION_COUNT 32
#define HEADER_FUNCTIONS 36

#define PRECOMPILED_WHOLE 40 /* its own, or that of the composite image that it is part of */
#define PRECOMPILED_FUNCTIONS 80
#define PRECOMPILED_FUNCTION_COUNT 88
#define PRECOMPILED_COLD_COUNT 104
#define MAX_FUNCLETS 256
#define BUCKET_SLOTS 4
#define BUCKET_GOES_ON (1ULL << 63)
#define MAX_PROBES 32

/* These are as the runtime has them. */
struct fragment {
	uint64_t next, start, end, section;
};

struct section {
	uint64_t start, end;
	uint32_t flags, padding;
	uint64_t manager, module, heap;
};

struct entry {
	uint32_t start, end, unwind_info; /* from the section's start */
};

struct bucket {
	uint64_t keys[BUCKET_SLOTS], values[BUCKET_SLOTS];
};

bool dotnet_section_find(struct live_reader *reader, uint64_t map, uint64_t pc,
			 struct dotnet_section *section)
{
	struct fragment fragment = { .next = map };
	struct section own;

	for (int shift = MAP_TOP_SHIFT; shift >= MAP_BOTTOM_SHIFT && fragment.next;
	     shift -= MAP_LEVEL_BITS)
		fragment.next = live_reader_word(reader, (fragment.next & ~MAP_POINTER_TAG) +
								 8ULL * (uint8_t)(pc >> shift));
	for (int i = 0; pc < fragment.start || pc >= fragment.end; i++) {
		if (i == MAX_FRAGMENTS || !(fragment.next & ~MAP_POINTER_TAG))
			return false;
		live_reader_copy(reader, fragment.next & ~MAP_POINTER_TAG, &fragment,
				 sizeof(fragment));
	}
	live_reader_copy(reader, fragment.section, &own, sizeof(own));
	*section = (struct dotnet_section){
		own.start, own.end, own.flags & SECTION_IS_HEAP ? own.heap : 0,
		own.flags & (SECTION_IS_HEAP | SECTION_IS_STUBS) ? 0 : own.module,
		own.flags & SECTION_IS_FREEABLE
	};
	return pc >= own.start && pc < own.end;
}

/*
 * The last start of code up to pc, or 0. A heap's map has a nibble for each 32 bytes, highest
 * first, which tells where code starts there. From version 10, a word that lies wholly within a
 * method has the start itself.
 */
static uint64_t find_start(struct live_reader *reader, uint64_t heap, uint64_t pc)
{
	uint64_t base = live_reader_word(reader, heap + HEAP_MAP_BASE);
	uint64_t map = live_reader_word(reader, heap + HEAP_MAP);
	uint64_t last = (pc - base) / NIBBLE_BYTES, word = 0;

	for (uint64_t back = 0; back <= MIN(last, MAX_METHOD_BYTES / NIBBLE_BYTES); back++) {
		uint64_t index = last - back,
			 later = NIBBLES_PER_WORD - 1 - index % NIBBLES_PER_WORD;

		if (!back || !later)
			word = live_reader_uint(reader, map + index / NIBBLES_PER_WORD * 4, 4);
		if (reader->failed)
			break;
		if ((word & 15) > LAST_PLACE_NIBBLE)
			return base + (word & ~15ULL) +
			       ((word & 15) - LAST_PLACE_NIBBLE - 1) * CODE_ALIGNMENT;

		uint64_t nibble = word >> 4 * later & 15;
		uint64_t start = base + index * NIBBLE_BYTES + (nibble - 1) * CODE_ALIGNMENT;
		if (nibble && start <= pc)
			return start;
	}
	return 0;
}

/* How many of the entries, which are in order, start up to that offset. */
static uint64_t count_up_to(struct live_reader *reader, uint64_t entries, uint64_t count,
			    uint64_t offset)
{
	uint64_t low = 0, high = count;

	while (low < high) {
		uint64_t middle = (low + high) / 2;

		if (live_reader_uint(reader, entries + middle * sizeof(struct entry), 4) <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static struct dotnet_function read_entry(struct dotnet_vm *vm, const struct dotnet_section *section,
					 uint64_t entries, uint64_t index)
{
	struct entry entry;

	dotnet_read_bytes(vm, entries + index * sizeof(entry), &entry, sizeof(entry));
	return (struct dotnet_function){ section->start + entry.start, section->start + entry.end,
					 .unwind_info = section->start + entry.unwind_info };
}

static struct dotnet_function find_in_heap(struct dotnet_vm *vm,
					   const struct dotnet_section *section, uint64_t pc)
{
	uint64_t start = find_start(&vm->reader, section->heap, pc);
	uint64_t header = dotnet_read_word(vm, start - sizeof(header));

	/* Nothing tells where a stub ends. */
	if (header <= LAST_STUB_KIND)
		return (struct dotnet_function){ .start = start, .end = header ? pc + 1 : 0 };

	uint64_t method = dotnet_read_word(vm, header + HEADER_METHOD);
	uint64_t before = count_up_to(&vm->reader, header + HEADER_FUNCTIONS,
				      dotnet_read(vm, header + HEADER_FUNCTION_COUNT, 4),
				      pc - section->start);
	if (!before)
		return (struct dotnet_function){ 0 };

	struct dotnet_function function =
		read_entry(vm, section, header + HEADER_FUNCTIONS, before - 1);

	function.method = method;
	function.is_funclet = function.start != start;
	return function;
}

/* The runtime hashes the entry point of each method of an image before it first runs. */
static uint64_t method_at_entry_point(struct live_reader *reader, uint64_t buckets, uint64_t key)
{
	uint32_t count = (uint32_t)live_reader_uint(reader, buckets, 4);
	uint32_t hash = (uint32_t)(key >> 2);
	struct bucket bucket;

	for (int i = 0; i < MAX_PROBES && count > 1; i++) {
		live_reader_copy(reader, buckets + (1ULL + hash % count) * sizeof(bucket), &bucket,
				 sizeof(bucket));
		for (size_t slot = 0; slot < BUCKET_SLOTS; slot++) {
			if (bucket.keys[slot] == key)
				return bucket.values[slot] << 1;
		}
		if (!(bucket.values[0] & BUCKET_GOES_ON))
			break;
		hash += 1 + ((uint32_t)(key >> 5) + 1) % (count - 1);
	}
	return 0;
}

static struct dotnet_function find_in_image(struct dotnet_vm *vm,
					    const struct dotnet_section *section, uint64_t pc)
{
	struct live_reader *reader = &vm->reader;
	const struct dotnet_layout *layout = &vm->layout;
	uint64_t own = live_reader_word(reader, section->module + layout->module_precompiled);
	uint64_t whole = live_reader_word(reader, own + PRECOMPILED_WHOLE);
	uint64_t entries = live_reader_word(reader, own + PRECOMPILED_FUNCTIONS);
	uint64_t count = live_reader_uint(reader, own + PRECOMPILED_FUNCTION_COUNT, 4);
	uint64_t before = count_up_to(reader, entries, count, pc - section->start);
	struct dotnet_function function = { 0 };

	if (before)
		function = read_entry(vm, section, entries, before - 1);
	/* All other code of an image calls the runtime, to have an import resolved. */
	if (pc >= function.end)
		return (struct dotnet_function){ .start = pc, .end = count ? pc + 1 : 0 };

	uint64_t buckets = live_reader_word(reader, whole + layout->precompiled_entry_points +
							    layout->hash_buckets);
	/* Funclets follow their method without a gap, unless cold code has been moved away. */
	uint64_t most =
		live_reader_uint(reader, own + PRECOMPILED_COLD_COUNT, 4) ? 1 : MAX_FUNCLETS;
	uint64_t start = function.start;

	function.method = method_at_entry_point(reader, buckets, start);
	for (uint64_t back = 1; !function.method && back < MIN(before, most); back++) {
		struct dotnet_function earlier =
			read_entry(vm, section, entries, before - 1 - back);

		if (earlier.end != start)
			break;
		start = earlier.start;
		function.method = method_at_entry_point(reader, buckets, start);
		function.is_funclet = true;
	}
	return function;
}

bool dotnet_function_find(struct dotnet_vm *vm, const struct dotnet_section *section, uint64_t pc,
			  struct dotnet_function *function)
{
	if (section->heap)
		*function = find_in_heap(vm, section, pc);
	else if (section->module)
		*function = find_in_image(vm, section, pc);
	else
		*function =
			(struct dotnet_function){ .start = section->start, .end = section->end };
	return !vm->reader.failed && pc >= function->start && pc < function->end &&
	       function->start >= section->start && function->end <= section->end;
}

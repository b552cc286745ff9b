/* The inside of a hotspot_vm, for the files that read the JVM. */
#pragma once

#include "base/table.h"
#include "runtime/hotspot/code.h"
#include "runtime/hotspot/layout.h"
#include "runtime/hotspot/unloads.h"
#include "runtime/live/cache.h"
#include "runtime/live/ranges.h"

#define HOTSPOT_MAX_HEAPS 8
#define HOTSPOT_CONTINUING_CODELETS 2

struct hotspot_heap {
	uint64_t address; /* of the CodeHeap */
	uint64_t low, high; /* what is reserved for it */
	uint64_t segment_map;
	unsigned int segment_shift;
};

struct hotspot_blob {
	/* What every frame needs comes first, to share cache lines. */
	bool is_displaced; /* from the list, by one that overlaps it */
	uint64_t method_address;
	struct hotspot_scope_table *scopes; /* read when first needed */
	struct hotspot_code code;
	struct live_entry entry;
	struct remote_span pcs, scope_data, metadata;
	struct hotspot_stub_table *stubs; /* read when first needed */
};

struct hotspot_wanted_excerpt {
	const struct hotspot_code *code;
	uint64_t address;
};

struct hotspot_vm {
	struct live_reader reader;
	struct hotspot_layout layout;
	struct hotspot_facts facts;
	struct hotspot_heap heaps[HOTSPOT_MAX_HEAPS];
	size_t heap_count;
	uint64_t stub_list; /* 0 if it was not found */
	bool has_sought_stub_list;
	struct remote_span continuing_codelets[HOTSPOT_CONTINUING_CODELETS];
	bool has_sought_codelets;
	bool omits_positions;
	uint64_t blobs_read;
	struct hotspot_unloads unloads;

	struct live_cache cache; /* owns all that the following point to */
	struct live_ranges blobs; /* of struct hotspot_blob */
	struct hotspot_blob **recent_blobs; /* by a hash of the pc, to save the search */
	struct table methods; /* by address */
	struct hotspot_excerpt *excerpts; /* of instructions */
	VECTOR(struct hotspot_wanted_excerpt) wanted_excerpts;
};

static inline bool hotspot_has(const struct hotspot_vm *vm, enum hotspot_item item)
{
	return vm->layout.width[item];
}

/* A field of the object at that address, which is 0 for a static one. 0 if the JVM lacks it. */
static inline uint64_t hotspot_field(struct hotspot_vm *vm, uint64_t object, enum hotspot_item item)
{
	return live_reader_uint(&vm->reader, object + vm->layout.value[item],
				vm->layout.width[item]);
}

static inline uint64_t live_witness_field(struct hotspot_vm *vm, struct live_entry *entry,
					  uint64_t object, enum hotspot_item item)
{
	return live_entry_witness(entry, &vm->reader, object + vm->layout.value[item],
				  vm->layout.width[item]);
}

/* Reads the blob in the heap's block at that address. NULL unless it holds pc, or pc is 0. */
struct hotspot_blob *hotspot_blob_read(struct hotspot_vm *vm, uint64_t block, uint64_t pc);

/*
 * A method that compiled code refers to, and so keeps from being unloaded. *known, which starts as
 * NULL, saves looking it up and checking it again.
 */
const struct hotspot_method *hotspot_method_of_code(struct hotspot_vm *vm, uint64_t address,
						    const struct hotspot_method **known);

/*
 * The inlined methods of compiled code. The JVM's records, most of which is about variables, are
 * read once and boiled down, so that a new pc in known code costs no read.
 */
#include "runtime/hotspot/state.h"
#include "runtime/hotspot/unsigned5.h"

#define MAX_TABLE_BYTES (2 * MIB)
#define MAX_NODES 131072
#define MAX_DEPTH 1024
#define NO_NODE UINT32_MAX
#define WORD 8

struct site {
	uint32_t pc_offset;
	uint32_t node : 31;
	uint32_t is_exact : 1; /* it describes all since the last, as under DebugNonSafepoints */
};

struct node {
	uint32_t caller;
	uint16_t method; /* an index of the metadata */
	uint16_t bci_plus_one;
};

struct callee {
	uint64_t address;
	const struct hotspot_method *method;
};

struct hotspot_scope_table {
	struct site *sites; /* by pc */
	struct node *nodes;
	size_t site_count;
	struct callee callees[];
};

struct builder {
	int major;
	struct cursor scope_data, metadata;
	struct table node_at; /* by offset in scope_data */
	struct table callee_at; /* by index in metadata */
	VECTOR(struct site) sites;
	VECTOR(struct node) nodes;
	VECTOR(struct callee) callees;
	bool is_malformed;
};

/* The JVM counts its metadata from 1, and most of it is classes. */
static uint16_t add_callee(struct builder *builder, uint32_t index)
{
	bool added;
	uint32_t *callee = table_insert(&builder->callee_at, &index, &added);

	if (added) {
		struct cursor slot = cursor_from(builder->metadata, (uint64_t)(index - 1) * WORD);

		*callee = (uint32_t)builder->callees.count;
		vector_push(&builder->callees, (struct callee){ .address = cursor_u64(&slot) });
		builder->is_malformed |= slot.failed || *callee > UINT16_MAX;
	}
	return (uint16_t)*callee;
}

/* A record starts with its caller's offset, which is an earlier one, or 0 for none. */
static uint32_t add_chain(struct builder *builder, uint32_t offset)
{
	uint32_t first = NO_NODE, last = NO_NODE;

	for (bool added = true; offset && added && !builder->is_malformed;) {
		uint32_t *node = table_insert(&builder->node_at, &offset, &added);

		if (added)
			*node = (uint32_t)builder->nodes.count;
		*(last == NO_NODE ? &first : &builder->nodes.items[last].caller) = *node;
		last = *node;
		if (!added)
			break;

		struct cursor record = cursor_from(builder->scope_data, offset);
		uint32_t caller_offset = hotspot_unsigned5(&record, builder->major);
		uint16_t method = add_callee(builder, hotspot_unsigned5(&record, builder->major));
		uint32_t bci_plus_one = hotspot_unsigned5(&record, builder->major);

		vector_push(
			&builder->nodes,
			(struct node){ NO_NODE, method,
				       bci_plus_one > UINT16_MAX ? 0 : (uint16_t)bci_plus_one });
		builder->is_malformed |=
			record.failed || caller_offset >= offset || last > MAX_NODES;
		offset = caller_offset;
	}
	return first;
}

/* A safepoint's record goes on to the places of the locals, the operands and the monitors. */
static bool lacks_variables(const struct builder *builder, uint32_t offset)
{
	struct cursor record = cursor_from(builder->scope_data, offset);
	uint32_t places = 0;

	for (int i = 0; i < 6; i++) {
		uint32_t number = hotspot_unsigned5(&record, builder->major);

		places |= i < 3 ? 0 : number;
	}
	return !places && !record.failed;
}

static void add_sites(struct builder *builder, const struct hotspot_layout *layout,
		      struct cursor pcs)
{
	while (pcs.left && !builder->is_malformed) {
		struct cursor desc = cursor_take(&pcs, MAX(layout->value[HS_PC_SIZEOF], 8));
		struct cursor pc = cursor_from(desc, layout->value[HS_PC_OFFSET]);
		struct cursor scope = cursor_from(desc, layout->value[HS_PC_SCOPE]);
		uint32_t offset = cursor_u32(&scope), node = add_chain(builder, offset);

		if (node != NO_NODE)
			vector_push(&builder->sites,
				    (struct site){ cursor_u32(&pc), node,
						   lacks_variables(builder, offset) });
	}
}

static int compare_numbers(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* Without their bytecode indexes, most nodes are alike. A caller's node has the lower offset. */
static void merge_nodes(struct builder *builder)
{
	size_t count = builder->nodes.count;
	AUTO(free) struct node *nodes = TAKE(builder->nodes.items);
	AUTO(free) uint32_t *merged_as = xcalloc(count + 1, sizeof(*merged_as));
	struct table known = TABLE_OF(struct node, uint32_t);
	VECTOR(uint64_t) by_offset = { 0 };

	table_for_each(uint32_t, index, &builder->node_at) {
		uint64_t offset = *(const uint32_t *)table_key_of(&builder->node_at, index);

		vector_push(&by_offset, offset << 32 | *index);
	}
	vector_sort(&by_offset, compare_numbers);
	builder->nodes.count = builder->nodes.capacity = 0;
	vector_for_each(entry, &by_offset) {
		const struct node *node = &nodes[(uint32_t)*entry];
		struct node plain = { node->caller == NO_NODE ? NO_NODE : merged_as[node->caller],
				      node->method, 0 };
		bool added;
		uint32_t *index = table_insert(&known, &plain, &added);

		if (added) {
			*index = (uint32_t)builder->nodes.count;
			vector_push(&builder->nodes, plain);
		}
		merged_as[(uint32_t)*entry] = *index;
	}
	vector_for_each(site, &builder->sites)
		site->node = merged_as[site->node];
	vector_done(&by_offset);
	table_done(&known);
}

static void *append(uint8_t **end, const void *items, size_t bytes)
{
	void *start = *end;

	if (bytes)
		*end = mempcpy(start, items, bytes);
	return start;
}

/* A malformed table is kept as an empty one, so that it is not read for each sample. */
static struct hotspot_scope_table *pack(struct hotspot_vm *vm, struct builder *builder)
{
	if (builder->is_malformed)
		builder->callees.count = builder->sites.count = builder->nodes.count = 0;

	size_t callee_bytes = builder->callees.count * sizeof(struct callee);
	size_t site_bytes = builder->sites.count * sizeof(struct site);
	size_t node_bytes = builder->nodes.count * sizeof(struct node);
	struct hotspot_scope_table *table = live_cache_alloc(
		&vm->cache, sizeof(*table) + callee_bytes + site_bytes + node_bytes);
	if (!table)
		return NULL;

	uint8_t *end = (uint8_t *)table->callees;
	append(&end, builder->callees.items, callee_bytes);
	table->sites = append(&end, builder->sites.items, site_bytes);
	table->nodes = append(&end, builder->nodes.items, node_bytes);
	table->site_count = builder->sites.count;
	return table;
}

static struct hotspot_scope_table *read_table(struct hotspot_vm *vm,
					      const struct hotspot_blob *blob)
{
	const struct remote_span spans[] = { blob->metadata, blob->scope_data, blob->pcs };
	size_t len = 0;

	for (size_t i = 0; i < ARRAY_SIZE(spans); i++) {
		if (!spans[i].len || spans[i].len > MAX_TABLE_BYTES)
			return NULL;
		len += spans[i].len;
	}

	AUTO(free) uint8_t *bytes = xmalloc(len);
	if (live_reader_fetch(&vm->reader, spans, ARRAY_SIZE(spans), bytes) < 0)
		return NULL;

	struct cursor all = cursor_over(bytes, len);
	struct builder builder = { .major = vm->facts.major,
				   .node_at = TABLE_OF(uint32_t, uint32_t),
				   .callee_at = TABLE_OF(uint32_t, uint32_t) };
	builder.metadata = cursor_take(&all, blob->metadata.len);
	builder.scope_data = cursor_take(&all, blob->scope_data.len);
	add_sites(&builder, &vm->layout, all);
	if (vm->omits_positions && !builder.is_malformed)
		merge_nodes(&builder);

	struct hotspot_scope_table *table = pack(vm, &builder);
	table_done(&builder.node_at);
	table_done(&builder.callee_at);
	vector_done(&builder.sites);
	vector_done(&builder.nodes);
	vector_done(&builder.callees);
	return table;
}

static const struct site *first_site_from(const struct hotspot_scope_table *table, uint64_t offset)
{
	size_t low = 0, high = table->site_count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (table->sites[middle].pc_offset >= offset)
			high = middle;
		else
			low = middle + 1;
	}
	return low < table->site_count ? &table->sites[low] : NULL;
}

/* Of a chain that is too long, the last place still goes to the compiled method. */
static size_t list_scopes(struct hotspot_vm *vm, struct hotspot_blob *blob, uint32_t index,
			  struct hotspot_scope scopes[HOTSPOT_MAX_SCOPES])
{
	size_t count = 0;
	uint64_t outermost = 0;

	for (size_t depth = 0; index != NO_NODE && depth < MAX_DEPTH; depth++) {
		const struct node *node = &blob->scopes->nodes[index];
		struct callee *callee = &blob->scopes->callees[node->method];

		/* Code that has gone since the sample no longer keeps its methods in place. */
		if (!callee->method && blob->entry.stale_ns)
			return 0;
		count = MIN(count + 1, HOTSPOT_MAX_SCOPES);
		scopes[count - 1] =
			(struct hotspot_scope){ hotspot_method_of_code(vm, callee->address,
								       &callee->method),
						node->bci_plus_one - 1 };
		outermost = callee->address;
		index = node->caller;
	}
	return outermost == blob->method_address ? count : 0;
}

/* NULL if there is none. */
static const struct site *site_from(struct hotspot_vm *vm, struct hotspot_blob *blob,
				    uint64_t offset)
{
	if (!blob->scopes && !blob->entry.stale_ns && !vm->cache.is_full) {
		blob->scopes = read_table(vm, blob);
		if (blob->scopes && blob->entry.checked_ns != vm->cache.now_ns)
			live_cache_recheck(&vm->cache, &blob->entry);
	}
	return blob->scopes ? first_site_from(blob->scopes, offset) : NULL;
}

uint64_t hotspot_code_record_after(struct hotspot_vm *vm, const struct hotspot_code *code,
				   uint64_t pc)
{
	const struct site *site =
		site_from(vm, CONTAINER_OF(code, struct hotspot_blob, code), pc - code->start + 1);

	return site ? code->start + site->pc_offset : 0;
}

size_t hotspot_code_scopes(struct hotspot_vm *vm, const struct hotspot_code *code, uint64_t pc,
			   bool is_return_address, struct hotspot_scope scopes[HOTSPOT_MAX_SCOPES])
{
	struct hotspot_blob *blob = CONTAINER_OF(code, struct hotspot_blob, code);

	if (code->kind != HOTSPOT_COMPILED && code->kind != HOTSPOT_NATIVE_WRAPPER)
		return 0;

	/* A record is at the end of the instructions that it describes. */
	uint64_t offset = pc - code->start + !is_return_address;
	const struct site *site = site_from(vm, blob, offset);
	if (is_return_address && code->kind == HOTSPOT_COMPILED)
		return site && site->pc_offset == offset ? list_scopes(vm, blob, site->node, scopes)
							 : 0;

	bool in_prologue = pc < code->frame_complete && !code->osr_entry;
	size_t count = site && !in_prologue ? list_scopes(vm, blob, site->node, scopes) : 0;
	if (!count)
		scopes[count++] = (struct hotspot_scope){ code->method, -1 };
	return count;
}

size_t hotspot_code_scopes_around(struct hotspot_vm *vm, const struct hotspot_code *code,
				  uint64_t pc, bool is_return_address,
				  struct hotspot_scope scopes[HOTSPOT_MAX_SCOPES])
{
	struct hotspot_blob *blob = CONTAINER_OF(code, struct hotspot_blob, code);
	const struct site *site = site_from(vm, blob, pc - code->start + 1);
	size_t count = site ? list_scopes(vm, blob, site->node, scopes) : 0;

	/* A method that makes no call has only the records of its own checks, all after its body.
	 */
	if (!count || site->is_exact || (site == blob->scopes->sites && !is_return_address))
		return count;

	struct hotspot_scope before[HOTSPOT_MAX_SCOPES];
	size_t left = site > blob->scopes->sites ? list_scopes(vm, blob, site[-1].node, before) : 0;
	size_t common = 1;

	while (common < MIN(count, left) &&
	       scopes[count - 1 - common].method == before[left - 1 - common].method)
		common++;
	memmove(scopes, scopes + count - common, common * sizeof(*scopes));
	return common;
}

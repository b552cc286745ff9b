#include "process/address_space.h"

#include "base/memory_budget.h"

#define PREFETCHED_REGIONS 8
#define MAX_BYTES (32 * MIB)
#define SHARE_OF_MEMORY 8

struct address_space {
	size_t references;
	VECTOR(struct region) regions; /* sorted, and not overlapping */
	size_t memory_bytes;
	uint64_t code_bytes; /* of the regions that are not writable, which the kernel counts too */
};

struct region region_of_mapping(const struct mapping_event *mapping, struct file_claim *claim)
{
	return (struct region){ .start = mapping->start,
				.end = mapping->end,
				.file_offset = claim ? mapping->file_offset : 0,
				.claim = claim,
				.is_vdso = strcmp(mapping->path, "[vdso]") == 0,
				.is_writable = mapping->is_writable };
}

size_t region_memory_bytes(const struct region *region)
{
	return sizeof(*region) + (region->claim ? region->claim->memory_bytes : 0);
}

/* [vsyscall] lies in the kernel's half, and is no mapping. */
static uint64_t code_bytes_of(const struct region *region)
{
	return region->is_writable || region->start > INT64_MAX ? 0 : region->end - region->start;
}

static void hold(struct address_space *space, const struct region *region)
{
	file_claim_hold(region->claim);
	space->memory_bytes += region_memory_bytes(region);
	space->code_bytes += code_bytes_of(region);
}

static void release(struct address_space *space, const struct region *region)
{
	space->memory_bytes -= region_memory_bytes(region);
	space->code_bytes -= code_bytes_of(region);
	file_claim_release(region->claim);
}

size_t address_space_max_bytes(void)
{
	return memory_budget_share(SHARE_OF_MEMORY, MAX_BYTES);
}

bool address_space_is_full(const struct address_space *space)
{
	return space && (space->regions.count >= ADDRESS_SPACE_MAX_REGIONS ||
			 space->memory_bytes >= address_space_max_bytes());
}

size_t address_space_memory_bytes(const struct address_space *space)
{
	return space ? space->memory_bytes : 0;
}

size_t address_space_sharers(const struct address_space *space)
{
	return space ? space->references : 1;
}

bool address_space_may_lack_code(const struct address_space *space, const struct sample *sample)
{
	return sample->code_pages && (uint64_t)sample->code_pages * (uint64_t)getpagesize() !=
					     (space ? space->code_bytes : 0);
}

struct address_space *address_space_share(struct address_space *space)
{
	if (space)
		space->references++;
	return space;
}

/* Each claim is an allocation of its own, and a pass over them would wait for one after another. */
static void prefetch_ahead_of(const struct address_space *space, size_t index)
{
	size_t end = MIN(index + 1 + PREFETCHED_REGIONS, space->regions.count);

	for (size_t i = index ? index + PREFETCHED_REGIONS : 0; i < end; i++)
		file_claim_prefetch(space->regions.items[i].claim);
}

void address_space_clear(struct address_space **space)
{
	struct address_space *old = TAKE(*space);

	if (!old || --old->references)
		return;
	for (size_t i = 0; i < old->regions.count; i++) {
		prefetch_ahead_of(old, i);
		file_claim_release(old->regions.items[i].claim);
	}
	vector_done(&old->regions);
	free(old);
}

/* Returns how many bytes it copied. */
static size_t make_private(struct address_space **space)
{
	if (*space && (*space)->references == 1)
		return 0;

	struct address_space *own = xzalloc(sizeof(*own));
	own->references = 1;
	if (*space)
		vector_reserve(&own->regions, (*space)->regions.count + 2);
	for (size_t i = 0; *space && i < (*space)->regions.count; i++) {
		vector_push(&own->regions, (*space)->regions.items[i]);
		hold(own, &own->regions.items[i]);
	}
	address_space_clear(space);
	*space = own;
	return own->regions.count * sizeof(struct region);
}

static size_t first_ending_after(const struct address_space *space, uint64_t address)
{
	size_t low = 0, high = space->regions.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (space->regions.items[middle].end > address)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

size_t address_space_map(struct address_space **space, struct region region)
{
	if (region.start >= region.end)
		return 0;

	size_t copied_bytes = make_private(space);

	vector_reserve(&(*space)->regions, (*space)->regions.count + 2);

	struct region *all = (*space)->regions.items, replacements[3];
	size_t total = (*space)->regions.count, count = 0;
	size_t first = first_ending_after(*space, region.start), end = first;

	while (end < total && all[end].start < region.end)
		end++;
	if (first < end && all[first].start < region.start) {
		replacements[count] = all[first];
		replacements[count++].end = region.start;
	}
	replacements[count++] = region;
	if (first < end && all[end - 1].end > region.end) {
		replacements[count] = all[end - 1];
		replacements[count].file_offset += region.end - all[end - 1].start;
		replacements[count++].start = region.end;
	}

	for (size_t i = 0; i < count; i++)
		hold(*space, &replacements[i]);
	for (size_t i = first; i < end; i++)
		release(*space, &all[i]);
	memmove(all + first + count, all + end, (total - end) * sizeof(*all));
	memcpy(all + first, replacements, count * sizeof(*all));
	(*space)->regions.count = total - (end - first) + count;
	return copied_bytes + region_memory_bytes(&region);
}

const struct region *address_space_find(const struct address_space *space, uint64_t address)
{
	if (!space)
		return NULL;

	size_t index = first_ending_after(space, address);
	return index < space->regions.count && space->regions.items[index].start <= address
		       ? &space->regions.items[index]
		       : NULL;
}

bool address_space_has(const struct address_space *space,
		       bool (*test)(const void *context, const struct region *region),
		       const void *context)
{
	for (size_t i = 0; space && i < space->regions.count; i++) {
		prefetch_ahead_of(space, i);
		if (test(context, &space->regions.items[i]))
			return true;
	}
	return false;
}

bool address_space_has_within(const struct address_space *space, uint64_t start, uint64_t end,
			      bool (*test)(const struct region *region))
{
	if (!space)
		return false;
	for (size_t i = first_ending_after(space, start);
	     i < space->regions.count && space->regions.items[i].start < end; i++) {
		if (test(&space->regions.items[i]))
			return true;
	}
	return false;
}

void address_space_remove(struct address_space **space,
			  bool (*test)(const void *context, const struct region *region),
			  const void *context)
{
	size_t kept = 0;

	if (!address_space_has(*space, test, context))
		return;
	make_private(space);
	vector_for_each(region, &(*space)->regions) {
		if (test(context, region))
			release(*space, region);
		else
			(*space)->regions.items[kept++] = *region;
	}
	(*space)->regions.count = kept;
}

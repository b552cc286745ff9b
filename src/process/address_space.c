#include "process/address_space.h"

#define PREFETCHED_REGIONS 8

struct address_space {
	size_t references;
	VECTOR(struct region) regions; /* sorted, and not overlapping */
};

struct region region_of_mapping(const struct mapping_event *mapping, struct file_claim *claim)
{
	return (struct region){ .start = mapping->start,
				.end = mapping->end,
				.file_offset = claim ? mapping->file_offset : 0,
				.claim = claim,
				.is_vdso = strcmp(mapping->path, "[vdso]") == 0 };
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

static void make_private(struct address_space **space)
{
	if (*space && (*space)->references == 1)
		return;

	struct address_space *own = xzalloc(sizeof(*own));
	own->references = 1;
	for (size_t i = 0; *space && i < (*space)->regions.count; i++) {
		vector_push(&own->regions, (*space)->regions.items[i]);
		file_claim_hold(own->regions.items[i].claim);
	}
	address_space_clear(space);
	*space = own;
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

void address_space_map(struct address_space **space, struct region region)
{
	if (region.start >= region.end)
		return;
	if (*space && (*space)->regions.count >= ADDRESS_SPACE_MAX_REGIONS)
		address_space_clear(space);
	make_private(space);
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
		file_claim_hold(replacements[i].claim);
	for (size_t i = first; i < end; i++)
		file_claim_release(all[i].claim);
	memmove(all + first + count, all + end, (total - end) * sizeof(*all));
	memcpy(all + first, replacements, count * sizeof(*all));
	(*space)->regions.count = total - (end - first) + count;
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
			file_claim_release(region->claim);
		else
			(*space)->regions.items[kept++] = *region;
	}
	(*space)->regions.count = kept;
}

#include "binary/dwarf/ranges.h"

/* Units and functions overlap only by accident, so a search looks no further back than this. */
#define MAX_OVERLAPS 16

bool dwarf_ranges_add(struct dwarf_ranges *ranges, const struct dwarf_file *file, Dwarf_Die *die,
		      uint32_t owner, size_t *budget)
{
	Dwarf_Addr base, start, end;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0; --*budget) {
		if (!*budget)
			return false;
		if (dwarf_file_has_code(file, start, end))
			vector_push(ranges, (struct dwarf_range){ start, end, owner });
	}
	return true;
}

static int compare_ranges(const void *left, const void *right)
{
	const struct dwarf_range *a = left, *b = right;

	if (a->start_vaddr != b->start_vaddr)
		return COMPARE(a->start_vaddr, b->start_vaddr);
	return COMPARE(b->owner, a->owner);
}

void dwarf_ranges_sort(struct dwarf_ranges *ranges)
{
	vector_sort(ranges, compare_ranges);
}

const struct dwarf_range *dwarf_ranges_find(const struct dwarf_ranges *ranges, uint64_t elf_vaddr)
{
	size_t low = 0, high = ranges->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (ranges->items[middle].start_vaddr <= elf_vaddr)
			low = middle + 1;
		else
			high = middle;
	}
	for (size_t back = 1; back <= MIN(low, MAX_OVERLAPS); back++)
		if (dwarf_range_holds(&ranges->items[low - back], elf_vaddr))
			return &ranges->items[low - back];
	return NULL;
}

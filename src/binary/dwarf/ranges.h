/* The addresses that DWARF entries cover, and which entry covers an address. It starts zeroed. */
#pragma once

#include "binary/dwarf/file.h"

struct dwarf_range {
	uint64_t start_vaddr, end_vaddr;
	uint32_t owner; /* the caller's number for the entry */
};

struct dwarf_ranges {
	struct dwarf_range *items; /* as in VECTOR(), whose macros apply */
	size_t count, capacity;
};

/* Each range that is read, kept or not, takes 1 from *budget. False if that ran out. */
bool dwarf_ranges_add(struct dwarf_ranges *ranges, const struct dwarf_file *file, Dwarf_Die *die,
		      uint32_t owner, size_t *budget);

void dwarf_ranges_sort(struct dwarf_ranges *ranges);

/* Needs them sorted. Of ranges that start together, it takes that of the lowest owner. */
const struct dwarf_range *dwarf_ranges_find(const struct dwarf_ranges *ranges, uint64_t elf_vaddr);

static inline bool dwarf_range_holds(const struct dwarf_range *range, uint64_t elf_vaddr)
{
	return elf_vaddr >= range->start_vaddr && elf_vaddr < range->end_vaddr;
}

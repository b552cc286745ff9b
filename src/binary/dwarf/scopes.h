/* The functions of one unit and the calls inlined into them, indexed by address. */
#pragma once

#include "binary/dwarf/split_unit.h"

struct dwarf_scope {
	uint32_t die_offset;
	uint32_t first_range, range_count; /* in `calls`; a function has none there */
	uint32_t end; /* the first scope that is not inside it */
};

struct dwarf_scopes {
	VECTOR(struct dwarf_scope) scopes; /* each before those inside it */
	struct dwarf_ranges functions, calls;
};

/* False, and left empty, if the unit is malformed or past the limits. split may be NULL. */
bool dwarf_scopes_init(struct dwarf_scopes *index, const struct dwarf_file *file, Dwarf_Die *unit,
		       const struct split_unit *split);
void dwarf_scopes_done(struct dwarf_scopes *index);
size_t dwarf_scopes_memory_bytes(const struct dwarf_scopes *index);

/* The function at elf_vaddr, then each call inlined there, outermost first. Returns how many. */
size_t dwarf_scopes_at(const struct dwarf_scopes *index, uint64_t elf_vaddr, uint32_t *die_offsets,
		       size_t max_count);

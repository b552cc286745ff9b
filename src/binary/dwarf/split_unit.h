/*
 * The part of a unit that -gsplit-dwarf leaves in a .dwo file. Its entries refer by index to
 * strings there, and to addresses in the program. Every byte is untrusted.
 *
 * libdw joins the two parts only for a file that it opens itself, which it must not. So it merely
 * walks the entries, and their strings and addresses are looked up here.
 */
#pragma once

#include "binary/dwarf/ranges.h"

struct split_unit {
	Dwarf_Die die;
	const struct dwarf_file *file; /* a .dwo or the package */
	uint16_t version;
	uint8_t address_size, offset_size;
	/* The unit's own parts of these sections. DWARF 4 has the lists in the program. */
	struct cursor string_offsets, range_lists, addresses;
	uint64_t base_vaddr;
};

/* NULL if the entry has none. */
const char *split_unit_string(const struct split_unit *unit, Dwarf_Die *die, unsigned int name);

/* As dwarf_ranges_add(). program is the file that has the unit's skeleton. */
bool split_unit_add_ranges(const struct split_unit *unit, struct dwarf_ranges *ranges,
			   const struct dwarf_file *program, Dwarf_Die *die, uint32_t owner,
			   size_t *budget);

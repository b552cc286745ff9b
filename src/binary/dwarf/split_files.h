/*
 * The files that hold a program's split units: one package (.dwp) for all, or a .dwo file for each.
 * A unit is believed only if it has its skeleton's id. It starts zeroed but for the finder.
 */
#pragma once

#include "binary/dwarf/split_unit.h"
#include "binary/split_finder.h"

struct split_files {
	struct split_finder *finder; /* borrowed; or NULL */
	struct dwarf_file package;
	int package_rc; /* of the search for it; 0 before that */
	VECTOR(struct dwarf_file *) singles;
	size_t single_bytes;
};

/* Whether the file may have skeleton units. It reads only the abbreviations. */
bool split_files_may_be_needed(const struct elf_image *elf);

/*
 * Finds the other part of a skeleton unit of program. It is good until split_files_done(). Where a
 * later try may do better, it fails the read scope.
 */
bool split_files_find(struct split_files *files, const struct dwarf_file *program,
		      Dwarf_Die *skeleton, struct split_unit *out);

bool split_files_are_held(const struct split_files *files);
size_t split_files_memory_bytes(const struct split_files *files);
void split_files_done(struct split_files *files);

/*
 * The separate files that hold what was stripped from a binary: its debug file, and the "alt"
 * file into which dwz moves the DWARF that several share. Someone else looks for them; here a
 * candidate is judged. Candidates are as untrusted as the binary.
 */
#pragma once

#include "binary/binary.h"
#include "binary/elf_image.h"

struct debug_files {
	struct elf_image *binary;
	struct elf_image debug, alt; /* file is NULL until one is accepted */

	/* What was last asked for. Private. */
	bool wants_alt;
	bool is_undecided; /* the file on offer could not be read through */
	char id[ELF_BUILD_ID_TEXT_BYTES];
	char *link;
	uint32_t crc;
};

/* Borrows binary. */
void debug_files_init(struct debug_files *files, struct elf_image *binary);
void debug_files_done(struct debug_files *files);
size_t debug_files_memory_bytes(const struct debug_files *files);

/* As binary_wants_debug_file() and binary_offer_debug_file(). */
bool debug_files_want(struct debug_files *files, bool for_source, struct debug_wish *wish);
int debug_files_offer(struct debug_files *files, struct foreign_file *file);

/* The debug file if it has that section, and else the binary. */
struct elf_image *debug_files_holder(struct debug_files *files, const char *section);

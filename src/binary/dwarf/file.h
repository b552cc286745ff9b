/*
 * The DWARF sections of one ELF file, inflated and copied into a small ELF image for libdw.
 *
 * libdw would open the paths in .gnu_debugaltlink and .debug_sup by itself, outside the process's
 * root and with no deadline. The image has neither section, so it never learns of them. The copy
 * also outlasts the file, and spares libdw the compressions that it does not know.
 */
#pragma once

#include <elfutils/libdw.h>

#include "binary/elf_image.h"

#define DWARF_FILE_MAX_BYTES (512 * MIB)

#define FOR_EACH_DWARF_SECTION(X)            \
	X(INFO, ".debug_info")               \
	X(ABBREV, ".debug_abbrev")           \
	X(STR, ".debug_str")                 \
	X(STR_OFFSETS, ".debug_str_offsets") \
	X(ADDR, ".debug_addr")               \
	X(RANGES, ".debug_ranges")           \
	X(RNGLISTS, ".debug_rnglists")       \
	X(LINE, ".debug_line")               \
	X(LINE_STR, ".debug_line_str")       \
	X(CU_INDEX, ".debug_cu_index")

enum dwarf_section {
#define X(id, name) DWARF_##id,
	FOR_EACH_DWARF_SECTION(X)
#undef X
	DWARF_SECTION_COUNT
};

struct dwarf_file {
	Dwarf *dwarf;
	Elf *handle;
	uint8_t *image;
	size_t image_bytes;
	struct file_range sections[DWARF_SECTION_COUNT]; /* within image */
	uint64_t code_start_vaddr, code_end_vaddr;
};

/*
 * Returns -EIO if the file is not to be had just now, -EFBIG past DWARF_FILE_MAX_BYTES, or
 * -EINVAL. A failure leaves file empty.
 */
int dwarf_file_init(struct dwarf_file *file, const struct elf_image *elf);
int dwarf_file_init_split(struct dwarf_file *file, const struct elf_image *elf); /* .dwo or .dwp */
void dwarf_file_done(struct dwarf_file *file);

/* libdw allocates for all the units that come before any that is referred to. */
bool dwarf_file_has_too_many_units(const struct dwarf_file *file);

struct cursor dwarf_file_section(const struct dwarf_file *file, enum dwarf_section section);

/*
 * False for what describes a function that the linker dropped. That is left at address 0, from
 * where it can reach into real code, or at the top of the address space.
 */
bool dwarf_file_has_code(const struct dwarf_file *file, uint64_t start_vaddr, uint64_t end_vaddr);

/* An entry's own attribute, or else NULL or fallback. libdw's other ways look for split units. */
const char *dwarf_die_string(Dwarf_Die *die, unsigned int name);
uint64_t dwarf_die_number(Dwarf_Die *die, unsigned int name, uint64_t fallback);

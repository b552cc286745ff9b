/*
 * Inlined functions, files and lines, from DWARF. Every byte is untrusted.
 *
 * The sections are read whole at the start, and each unit is indexed when an address first falls
 * in it. That is also when the rest of a split unit is looked for. A source belongs to one thread.
 */
#pragma once

#include "binary/elf_image.h"
#include "binary/source_frame.h"
#include "binary/split_finder.h"

struct dwarf_source;

/*
 * Borrows elf. alt is what .gnu_debugaltlink names, or NULL. Returns NULL if elf has no DWARF, or
 * if either file is not to be had just now. DWARF that is malformed or too large gives a source
 * that knows no address, so that it is not read again.
 */
struct dwarf_source *dwarf_source_open(struct elf_image *elf, struct elf_image *alt);
void dwarf_source_free(struct dwarf_source *source);
size_t dwarf_source_memory_bytes(const struct dwarf_source *source);

/* Borrows finder. Without one, split units are ignored. */
void dwarf_source_set_finder(struct dwarf_source *source, struct split_finder *finder);
bool dwarf_source_has_split_files(const struct dwarf_source *source);

/* As binary_source_at(). */
size_t dwarf_source_at(struct dwarf_source *source, uint64_t elf_vaddr,
		       struct source_frame frames[SOURCE_MAX_FRAMES]);

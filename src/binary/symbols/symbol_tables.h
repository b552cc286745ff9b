/* Where an ELF file keeps its symbol tables, and the layout of their entries. */
#pragma once

#include "binary/elf_image.h"

/* Both are empty if there is no such table. The sizes are untrusted. */
struct symbol_table {
	struct file_range entries, names;
};

struct symbol_table symbol_tables_static(const struct elf_image *elf);

/* Without section headers, it is found the way the dynamic linker finds it. */
struct symbol_table symbol_tables_dynamic(const struct elf_image *elf);

size_t symbol_tables_entry_size(const struct elf_image *elf);
GElf_Sym symbol_tables_read_entry(const struct elf_image *elf, struct cursor *entries);

/* Empty if it cannot be read. */
const char *symbol_tables_read_name(const struct elf_image *elf, struct file_range names,
				    uint32_t offset);

/* The dynamic symbol that is defined with that name, or zeros. A search, without a GNU hash. */
GElf_Sym symbol_tables_find_export(const struct elf_image *elf, const char *name);

struct size_range {
	uint64_t least, most;
};

/* The same, or else a static one. That takes milliseconds; sizes spares it reading most names. */
GElf_Sym symbol_tables_find_any(const struct elf_image *elf, const char *name,
				struct size_range sizes);

/* What an exported variable starts out with. */
struct cursor symbol_tables_export_bytes(const struct elf_image *elf, const char *name,
					 uint64_t offset, uint64_t len);

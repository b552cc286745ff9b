/*
 * The code symbols of .symtab and .dynsym, sorted by address. The .symtab is the debug file's, else
 * the binary's, else that of its MiniDebugInfo. The index is built on first use and takes 16 bytes
 * a symbol; names stay in the file until one is asked for, and then that one is copied.
 */
#pragma once

#include "base/arena.h"
#include "base/table.h"
#include "binary/elf_image.h"

/* The fields are private. */
struct symbol_index {
	struct elf_image *elf;
	const struct elf_image *symtab_elf;
	struct elf_image mini_debug;
	bool loaded;
	bool has_local_functions;
	struct file_range static_names, dynamic_names;
	VECTOR(struct indexed_symbol) symbols;
	struct table names; /* those that have been read, by their place in the file */
	struct arena *name_room;
	bool has_read_names[2]; /* since they were let go; by is_dynamic */
};

struct elf_symbol {
	const char *name; /* NULL if there is no symbol, or the file is not to be had */
	uint64_t start_vaddr;
	bool is_sized; /* else it is only the nearest label, and may be a neighbour's */
	bool next_is_known; /* its table lists local functions too */
};

/*
 * Reads nothing yet. The index borrows elf, and symtab_elf, which may be the same. The names that
 * it gives last as long as name_room.
 */
void symbol_index_init(struct symbol_index *index, struct elf_image *elf,
		       const struct elf_image *symtab_elf, struct arena *name_room);
void symbol_index_done(struct symbol_index *index);
size_t symbol_index_memory_bytes(const struct symbol_index *index);

/* Lets go of what was read of tables of names that large. No other thread may use the files. */
void symbol_index_trim(struct symbol_index *index, uint64_t least_bytes);

/* Empties name_room, so the names that it gave are no longer good. */
void symbol_index_forget_names(struct symbol_index *index);

/* The symbol whose size covers elf_vaddr, else the last before it if that has no size. */
struct elf_symbol symbol_index_find(struct symbol_index *index, uint64_t elf_vaddr);

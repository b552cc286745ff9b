/*
 * Names PLT stubs, which have no symbols, as `target@plt`. A stub jumps through a slot of the GOT,
 * and the relocation that fills the slot tells the target. Relocations are indexed on first use.
 */
#pragma once

#include "binary/binary.h"
#include "binary/symbols/symbol_index.h"

/* The fields are private. */
struct plt_index {
	struct elf_image *elf;
	bool loaded;
	VECTOR(struct got_slot) slots;
};

/* Reads nothing yet. The index borrows elf. */
void plt_index_init(struct plt_index *index, struct elf_image *elf);
void plt_index_done(struct plt_index *index);
size_t plt_index_memory_bytes(const struct plt_index *index);

/* Whether elf_vaddr is in a PLT. What is there, but is no stub with a known target, has no name. */
bool plt_index_find(struct plt_index *index, struct symbol_index *symbols, uint64_t elf_vaddr,
		    struct binary_function *function);

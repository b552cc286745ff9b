/* What naming PLT stubs must know of an instruction set. Each has a file of its own. */
#pragma once

#include "binary/elf_image.h"

struct plt_stub {
	uint64_t start_vaddr;
	uint64_t slot_vaddr; /* of the entry in the GOT through which it jumps */
};

struct plt_machine {
	uint16_t elf_machine;
	uint32_t jump_slot, glob_dat, irelative; /* types of relocation */

	/* The stub that holds elf_vaddr, if any, in a table that starts at table_vaddr. */
	bool (*find_stub)(const struct elf_image *elf, uint64_t table_vaddr, uint64_t elf_vaddr,
			  struct plt_stub *stub);
};

extern const struct plt_machine plt_x86_64, plt_i386, plt_arm64;

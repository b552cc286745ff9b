/*
 * The code of one untrusted ELF file: its instructions, and where its calls and jumps end up once
 * the PLT and the GOT have had their say. All reading draws on one allowance, which bounds every
 * walk. It belongs to one thread.
 */
#pragma once

#include "base/table.h"
#include "binary/cfi/table.h"
#include "heap/functions.h"
#include "heap/instruction.h"

struct allocator_code {
	const struct elf_image *elf;
	const struct known_functions *functions;
	bool is_arm64;
	uint32_t instructions_left;
	struct cfi_table eh_frame;
	struct table slots; /* of the GOT, each with the index of its symbol */
	bool has_read_slots;
};

struct code_range {
	uint64_t start_vaddr, size;
};

struct destination {
	uint64_t elf_vaddr; /* 0 if it is in another file, or is chosen at run time */
	bool is_linked; /* it is reached through the GOT */
	enum function_role role;
	enum heap_site kind;
};

/* Borrows both. */
void allocator_code_init(struct allocator_code *code, const struct elf_image *elf,
			 const struct known_functions *functions);
void allocator_code_done(struct allocator_code *code);

bool allocator_code_decode(struct allocator_code *code, uint64_t elf_vaddr,
			   struct instruction *out);

/* What the FDE that covers the address covers. Empty if there is none. */
struct code_range allocator_code_range(struct allocator_code *code, uint64_t elf_vaddr);

/*
 * Of a call, branch or jump. A symbol that the file defines is taken to bind there. If another
 * file's comes first, that is an allocator too, and has sites of its own.
 */
struct destination allocator_code_destination(struct allocator_code *code,
					      const struct instruction *transfer);

static inline bool code_range_holds(struct code_range range, uint64_t elf_vaddr)
{
	return elf_vaddr - range.start_vaddr < range.size;
}

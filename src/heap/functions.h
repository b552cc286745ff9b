/* The functions of a 64-bit ELF file, which is not trusted, whose names allocators.h knows. */
#pragma once

#include "binary/elf_image.h"
#include "heap/allocators.h"

struct known_function {
	uint64_t elf_vaddr, size;
	enum function_role role;
	enum heap_site kind;
};

struct known_functions {
	VECTOR(struct known_function) list; /* by address, and one for all its aliases */
	enum allocator allocator;
};

/* Returns -E2BIG if there are more than any real file has. Call known_functions_done() anyway. */
int known_functions_find(const struct elf_image *elf, struct known_functions *out);
void known_functions_done(struct known_functions *functions);

/* The one that starts there, or NULL. */
const struct known_function *known_functions_at(const struct known_functions *functions,
						uint64_t elf_vaddr);

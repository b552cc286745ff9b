/* Go's own table of functions, which stays in a stripped file. Every byte is untrusted. */
#pragma once

#include "binary/binary.h"
#include "binary/elf_image.h"

struct go_table;

/* NULL unless the file, which is borrowed, has one. Quick for other files. */
struct go_table *go_table_open(struct elf_image *elf);
struct go_table *go_table_copy(const struct go_table *table); /* for another thread */
void go_table_free(struct go_table *table);

/* Lets go of what was read of it. No other thread may be using the file. */
void go_table_trim(struct go_table *table);
size_t go_table_memory_bytes(const struct go_table *table);

bool go_table_has_start_lines(const struct go_table *table);

/* False outside Go's code. */
bool go_table_function_at(struct go_table *table, uint64_t elf_vaddr, struct binary_function *out);

/* The code of the function with that name, which is the runtime's: it looks no further. */
bool go_table_find(const struct go_table *table, const char *name, uint64_t *start_vaddr,
		   uint64_t *size);

/* As binary_source_at(). */
size_t go_table_source_at(struct go_table *table, uint64_t elf_vaddr,
			  struct source_frame frames[SOURCE_MAX_FRAMES]);

/* What the compiler recorded of the stack at an instruction. */
struct go_frame {
	const char *name; /* good until the next query */
	int32_t sp_delta; /* how far sp has gone down since the function's entry */
	bool writes_sp; /* somewhere it sets sp in a way that sp_delta does not follow */
};

/* False outside Go's code, and in C functions that its linker has placed there. Any thread. */
bool go_table_frame_at(const struct go_table *table, uint64_t elf_vaddr, struct go_frame *out);

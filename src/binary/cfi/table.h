/*
 * Finds the FDE for an address in one section of CFI: by the linker's sorted table in
 * .eh_frame_hdr, or else by an index that is built on first use.
 */
#pragma once

#include "binary/cfi/entry.h"

struct fde_position {
	uint64_t start_vaddr;
	uint64_t offset; /* in the section */
};

/* The fields are private, but for is_over_limits. */
struct cfi_table {
	struct cfi_section section;
	bool loaded;
	bool is_over_limits;

	uint64_t header_vaddr;
	struct file_range header_table; /* empty if index serves instead */
	VECTOR(struct fde_position) index;
};

/* Reads nothing yet. The table borrows elf. */
void cfi_table_init(struct cfi_table *table, const struct elf_image *elf, bool is_debug_frame);
void cfi_table_done(struct cfi_table *table);
size_t cfi_table_memory_bytes(const struct cfi_table *table);

/*
 * The last FDE that starts at or before elf_vaddr, which may also end before it.
 * Returns -ENOENT if there is none, -EINVAL if it is malformed, and -EIO if the file is not to be
 * had just now.
 */
int cfi_table_find_nearest(struct cfi_table *table, uint64_t elf_vaddr, struct fde *fde);

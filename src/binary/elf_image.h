/*
 * The layout of a little-endian ELF file of either class: its segments and sections, and the
 * ways to read them. Headers are copied out at the start; all else is read when asked for.
 * Offsets and sizes in the headers are untrusted.
 */
#pragma once

#include <gelf.h>
#include <stdatomic.h>

#include "base/io/foreign_file.h"
#include "base/vector.h"

#define ELF_MAX_BUILD_ID_BYTES 64
#define ELF_BUILD_ID_TEXT_BYTES (2 * ELF_MAX_BUILD_ID_BYTES + 1)

struct elf_section {
	GElf_Shdr header;
	char name[24]; /* empty if it is longer than any that we look for */
};

struct elf_image {
	struct foreign_file *file;
	GElf_Ehdr header;
	uint8_t word_size;
	VECTOR(GElf_Phdr) segments;
	VECTOR(struct elf_section) sections; /* none if they were stripped */
	atomic_bool is_over_limits; /* set by any reader that skips a part of it for its size */
};

struct file_range {
	uint64_t offset, size;
};

/* Holds a reference to file. Returns -ENOEXEC or -EIO; call elf_image_done() even then. */
int elf_image_init(struct elf_image *elf, struct foreign_file *file);
void elf_image_done(struct elf_image *elf);
size_t elf_image_memory_bytes(const struct elf_image *elf);

/* The first of that type or name that has bytes in the file, or NULL. */
const GElf_Phdr *elf_image_segment(const struct elf_image *elf, uint32_t type);
const GElf_Shdr *elf_image_section(const struct elf_image *elf, const char *name);

/* The executable segment or section that holds elf_vaddr, or NULL. */
const GElf_Phdr *elf_image_code_segment(const struct elf_image *elf, uint64_t elf_vaddr);
const GElf_Shdr *elf_image_code_section(const struct elf_image *elf, uint64_t elf_vaddr);

/* From elf_vaddr to the end of its loaded segment. Empty if there is none. */
struct file_range elf_image_range_from(const struct elf_image *elf, uint64_t elf_vaddr);

/* Fails unless all the bytes lie within range. */
struct cursor elf_image_read(const struct elf_image *elf, struct file_range range, uint64_t offset,
			     uint64_t len);

/* The size that a section claims to have once it is inflated, if it is compressed at all. */
uint64_t elf_image_inflated_size(const struct elf_image *elf, const GElf_Shdr *section);

/* Inflates an SHF_COMPRESSED section, zlib or zstd. The caller frees the result; NULL on failure.
 */
void *elf_image_inflate(const struct elf_image *elf, const GElf_Shdr *section, size_t max_size,
			size_t *size);

/* The value of the first dynamic entry with that tag, or 0. */
uint64_t elf_image_dynamic(const struct elf_image *elf, uint64_t tag);

/* Where that value is, for one that the loader fills in; or 0. */
uint64_t elf_image_dynamic_vaddr(const struct elf_image *elf, uint64_t tag);

/* Empty if there is none. */
struct cursor elf_image_build_id(const struct elf_image *elf);

/* In hexadecimal. Empty if id is, or if it is too long. */
void elf_build_id_text(struct cursor id, char text[ELF_BUILD_ID_TEXT_BYTES]);

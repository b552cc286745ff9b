/*
 * The entries of .eh_frame and .debug_frame. An FDE describes one function, and refers to a CIE
 * for what many have in common. All of it is untrusted, and is read one entry at a time.
 */
#pragma once

#include "binary/elf_image.h"

/* A pointer's encoding is a format in the low bits, and what it is relative to in the high ones. */
enum pointer_encoding {
	POINTER_WORD = 0x00,
	POINTER_ULEB = 0x01,
	POINTER_U16 = 0x02,
	POINTER_U32 = 0x03,
	POINTER_U64 = 0x04,
	POINTER_SIGNED_WORD = 0x08,
	POINTER_SLEB = 0x09,
	POINTER_S16 = 0x0a,
	POINTER_S32 = 0x0b,
	POINTER_S64 = 0x0c,
	POINTER_FORMAT_MASK = 0x0f,

	POINTER_FROM_ITSELF = 0x10,
	POINTER_FROM_TEXT = 0x20,
	POINTER_FROM_DATA = 0x30,
	POINTER_FROM_FUNCTION = 0x40,
	POINTER_ALIGNED = 0x50,
	POINTER_BASE_MASK = 0x70,

	POINTER_INDIRECT = 0x80,
	POINTER_OMITTED = 0xff,
};

struct pointer_context {
	const struct elf_image *elf;
	const uint8_t *origin; /* a byte in the same buffer as the pointer, and its address */
	uint64_t origin_vaddr;
	uint64_t data_vaddr; /* 0 stands for the global offset table */
	uint64_t function_vaddr;
};

uint64_t cfi_read_pointer(struct cursor *cur, uint8_t encoding,
			  const struct pointer_context *context);

struct cfi_section {
	const struct elf_image *elf;
	struct file_range range;
	uint8_t *inflated; /* if set, it holds the range.size bytes instead of the file */
	uint64_t vaddr;
	bool is_debug_frame;
};

struct cie {
	uint64_t code_alignment;
	int64_t data_alignment;
	uint8_t return_register;
	uint8_t address_encoding;
	bool has_augmentation_data;
	bool signal_frame;
	struct cursor instructions;
};

struct fde {
	struct cie cie;
	uint64_t start_vaddr, size;
	struct cursor instructions;
	struct pointer_context pointers;
};

/*
 * Returns -EINVAL if the entry at offset is no well-formed FDE. Either way, *next_offset is that
 * of the entry after it, or 0 if there is none.
 */
int cfi_read_fde(const struct cfi_section *section, uint64_t offset, struct fde *fde,
		 uint64_t *next_offset);

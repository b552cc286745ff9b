#include "binary/cfi/table.h"

#include <errno.h>

#define MAX_INDEXED_BYTES (64 * MIB)
#define MAX_INDEXED_ENTRIES 1000000
#define MAX_HEADER_BYTES 32
#define HEADER_ROW_BYTES 8

void cfi_table_init(struct cfi_table *table, const struct elf_image *elf, bool is_debug_frame)
{
	*table = (struct cfi_table){ .section = { .elf = elf, .is_debug_frame = is_debug_frame } };
}

void cfi_table_done(struct cfi_table *table)
{
	free(table->section.inflated);
	vector_done(&table->index);
	cfi_table_init(table, table->section.elf, table->section.is_debug_frame);
}

size_t cfi_table_memory_bytes(const struct cfi_table *table)
{
	return table->index.capacity * sizeof(struct fde_position) +
	       (table->section.inflated ? table->section.range.size : 0);
}

static void read_header(struct cfi_table *table, const GElf_Phdr *segment)
{
	const struct elf_image *elf = table->section.elf;
	struct file_range range = { segment->p_offset, segment->p_filesz };
	struct cursor header = elf_image_read(elf, range, 0, MIN(range.size, MAX_HEADER_BYTES));
	struct pointer_context pointers = { .elf = elf,
					    .origin = header.pos,
					    .origin_vaddr = segment->p_vaddr,
					    .data_vaddr = segment->p_vaddr };
	uint8_t version = cursor_u8(&header);
	uint8_t section_encoding = cursor_u8(&header);
	uint8_t count_encoding = cursor_u8(&header);
	uint8_t table_encoding = cursor_u8(&header);
	uint64_t section_vaddr = cfi_read_pointer(&header, section_encoding, &pointers);
	uint64_t count = cfi_read_pointer(&header, count_encoding, &pointers);

	if (header.failed || version != 1 || !section_vaddr)
		return;
	table->section.vaddr = section_vaddr;
	table->section.range = elf_image_range_from(elf, section_vaddr);

	/* Linkers use this one encoding. Any other gets an index of our own. */
	uint64_t header_size = (uint64_t)(header.pos - pointers.origin);
	if (table_encoding != (POINTER_FROM_DATA | POINTER_S32) ||
	    count > (range.size - header_size) / HEADER_ROW_BYTES)
		return;
	table->header_vaddr = segment->p_vaddr;
	table->header_table =
		(struct file_range){ range.offset + header_size, count * HEADER_ROW_BYTES };
}

static void use_section(struct cfi_section *section, const GElf_Shdr *header)
{
	section->vaddr = header->sh_addr;
	section->range = (struct file_range){ header->sh_offset, header->sh_size };
	if (header->sh_flags & SHF_COMPRESSED) {
		size_t size = 0;

		section->inflated =
			elf_image_inflate(section->elf, header, MAX_INDEXED_BYTES, &size);
		section->range.size = section->inflated ? size : 0;
	}
}

static int compare_positions(const void *a, const void *b)
{
	const struct fde_position *left = a, *right = b;

	return COMPARE(left->start_vaddr, right->start_vaddr)
		       ?: COMPARE(left->offset, right->offset);
}

static void build_index(struct cfi_table *table)
{
	struct cfi_section *section = &table->section;

	/* All at once, so that a file that is gone fails before the work and not after it. */
	section->range.size = MIN(section->range.size, MAX_INDEXED_BYTES);
	if (!section->inflated &&
	    elf_image_read(section->elf, section->range, 0, section->range.size).failed)
		return;

	/* An entry of the index, and its copy while sorting, are about as large as a small FDE. */
	if (section->range.size && !foreign_file_may_derive(section->range.size))
		return;

	uint64_t offset = 0;
	for (size_t count = 0; count < MAX_INDEXED_ENTRIES; count++) {
		struct fde fde;
		uint64_t next_offset;

		/* The entries of functions that the linker dropped stay, with address 0. */
		if (cfi_read_fde(section, offset, &fde, &next_offset) == 0 && fde.start_vaddr &&
		    fde.size)
			vector_push(&table->index,
				    (struct fde_position){ fde.start_vaddr, offset });
		if (!next_offset)
			break;
		offset = next_offset;
		table->is_over_limits |= count + 1 == MAX_INDEXED_ENTRIES;
	}
	vector_sort(&table->index, compare_positions);
}

static void load(struct cfi_table *table)
{
	const struct elf_image *elf = table->section.elf;
	bool is_debug_frame = table->section.is_debug_frame;
	const GElf_Phdr *segment = elf_image_segment(elf, PT_GNU_EH_FRAME);

	if (segment && !is_debug_frame)
		read_header(table, segment);
	if (table->header_table.size)
		return;

	const GElf_Shdr *header =
		elf_image_section(elf, is_debug_frame ? ".debug_frame" : ".eh_frame");
	if (header) {
		table->is_over_limits = elf_image_inflated_size(elf, header) > MAX_INDEXED_BYTES;
		use_section(&table->section, header);
	}
	build_index(table);
}

static struct fde_position position_at(const struct cfi_table *table, size_t index)
{
	if (!table->header_table.size)
		return table->index.items[index];

	struct cursor row = elf_image_read(table->section.elf, table->header_table,
					   index * HEADER_ROW_BYTES, HEADER_ROW_BYTES);
	uint64_t start_vaddr = table->header_vaddr + (uint64_t)(int32_t)cursor_u32(&row);
	uint64_t fde_vaddr = table->header_vaddr + (uint64_t)(int32_t)cursor_u32(&row);

	return (struct fde_position){ start_vaddr, fde_vaddr - table->section.vaddr };
}

static int search(const struct cfi_table *table, uint64_t elf_vaddr, struct fde *fde)
{
	READ_SCOPE(reads);
	size_t low = 0;
	size_t high = table->header_table.size / HEADER_ROW_BYTES ?: table->index.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (position_at(table, middle).start_vaddr <= elf_vaddr)
			low = middle + 1;
		else
			high = middle;
		if (reads.rc)
			return -EIO;
	}
	if (low == 0)
		return -ENOENT;

	uint64_t next_offset;
	int rc = cfi_read_fde(&table->section, position_at(table, low - 1).offset, fde,
			      &next_offset);
	if (reads.rc)
		return -EIO;
	return rc == 0 && fde->start_vaddr > elf_vaddr ? -EINVAL : rc;
}

int cfi_table_find_nearest(struct cfi_table *table, uint64_t elf_vaddr, struct fde *fde)
{
	if (!table->loaded) {
		READ_SCOPE(reads);

		load(table);
		if (reads.rc) {
			cfi_table_done(table);
			return -EIO;
		}
		table->loaded = true;
	}
	return search(table, elf_vaddr, fde);
}

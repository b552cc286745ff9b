#include "binary/elf_image.h"

#include <errno.h>
#include <zlib.h>
#include <zstd.h>

#define MAX_SEGMENTS 256
#define MAX_SECTIONS 4096
#define MAX_NOTE_BYTES (4 * KIB)
#define MAX_DYNAMIC_BYTES (16 * KIB)

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif

DEFINE_AUTO(Elf *, elf_end)

static int read_header(struct elf_image *elf)
{
	uint64_t size = MIN(foreign_file_size(elf->file), sizeof(Elf64_Ehdr));
	struct cursor bytes = foreign_file_read(elf->file, 0, size);

	/* libelf would parse an archive as well. */
	if (bytes.left < sizeof(Elf32_Ehdr) || memcmp(bytes.pos, ELFMAG, SELFMAG) != 0 ||
	    bytes.pos[EI_DATA] != ELFDATA2LSB)
		return -ENOEXEC;

	AUTO(elf_end) Elf *handle = elf_memory(foreign_file_image(elf->file), size);
	if (!handle || !gelf_getehdr(handle, &elf->header) || elf->header.e_phnum > MAX_SEGMENTS)
		return -ENOEXEC;
	elf->word_size = gelf_getclass(handle) == ELFCLASS64 ? 8 : 4;
	return 0;
}

static void name_sections(struct elf_image *elf)
{
	if (elf->header.e_shstrndx >= elf->sections.count)
		return;

	const GElf_Shdr *names = &elf->sections.items[elf->header.e_shstrndx].header;
	struct file_range range = { names->sh_offset, names->sh_size };

	vector_for_each(section, &elf->sections) {
		uint64_t at = section->header.sh_name;
		uint64_t len = MIN(sizeof(section->name), range.size - at);
		struct cursor bytes = elf_image_read(elf, range, at, len);
		const char *name = cursor_string(&bytes);

		memcpy(section->name, name, strlen(name) + 1);
	}
}

/* A range that went round the end of the address space would hold addresses below its start. */
static uint64_t size_that_fits(uint64_t start_vaddr, uint64_t size)
{
	return MIN(size, UINT64_MAX - start_vaddr);
}

static int read_tables(struct elf_image *elf)
{
	const GElf_Ehdr *header = &elf->header;
	bool wide = elf->word_size == 8;
	size_t segment_size = wide ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr);
	size_t section_size = wide ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr);
	uint64_t size = foreign_file_size(elf->file);

	if (foreign_file_read(elf->file, header->e_phoff, header->e_phnum * segment_size).failed)
		return -ENOEXEC;

	bool has_sections =
		header->e_shoff && header->e_shnum && header->e_shnum <= MAX_SECTIONS &&
		!foreign_file_read(elf->file, header->e_shoff, header->e_shnum * section_size)
			 .failed;
	/* A count that does not fit the header is written there as 0. */
	elf->is_over_limits =
		header->e_shoff && (!header->e_shnum || header->e_shnum > MAX_SECTIONS);
	/* libelf allocates for every section that it can see, so hide a table that we refuse. */
	if (!has_sections && header->e_shoff)
		size = MIN(size, header->e_shoff);

	AUTO(elf_end) Elf *handle = elf_memory(foreign_file_image(elf->file), size);
	GElf_Phdr segment;
	for (int i = 0; i < header->e_phnum && gelf_getphdr(handle, i, &segment); i++) {
		segment.p_filesz = size_that_fits(segment.p_vaddr, segment.p_filesz);
		vector_push(&elf->segments, segment);
	}

	struct elf_section section = { 0 };
	for (size_t i = 0; has_sections && i < header->e_shnum; i++) {
		if (!gelf_getshdr(elf_getscn(handle, i), &section.header))
			break;
		section.header.sh_size =
			size_that_fits(section.header.sh_addr, section.header.sh_size);
		vector_push(&elf->sections, section);
	}
	name_sections(elf);
	return 0;
}

int elf_image_init(struct elf_image *elf, struct foreign_file *file)
{
	*elf = (struct elf_image){ .file = foreign_file_hold(file) };
	elf_version(EV_CURRENT);

	READ_SCOPE(reads);
	int rc = read_header(elf);
	if (rc == 0)
		rc = read_tables(elf);
	return reads.rc ? -EIO : rc;
}

void elf_image_done(struct elf_image *elf)
{
	vector_done(&elf->segments);
	vector_done(&elf->sections);
	foreign_file_release(elf->file);
	*elf = (struct elf_image){ 0 };
}

size_t elf_image_memory_bytes(const struct elf_image *elf)
{
	if (!elf->file)
		return 0;
	return foreign_file_memory_bytes(elf->file) + elf->segments.capacity * sizeof(GElf_Phdr) +
	       elf->sections.capacity * sizeof(struct elf_section);
}

const GElf_Phdr *elf_image_segment(const struct elf_image *elf, uint32_t type)
{
	vector_for_each(segment, &elf->segments)
		if (segment->p_type == type && segment->p_filesz)
			return segment;
	return NULL;
}

const GElf_Shdr *elf_image_section(const struct elf_image *elf, const char *name)
{
	vector_for_each(section, &elf->sections)
		if (section->header.sh_type != SHT_NOBITS && strcmp(section->name, name) == 0)
			return &section->header;
	return NULL;
}

static const GElf_Phdr *loaded_segment(const struct elf_image *elf, uint64_t elf_vaddr)
{
	vector_for_each(segment, &elf->segments)
		if (segment->p_type == PT_LOAD && elf_vaddr - segment->p_vaddr < segment->p_filesz)
			return segment;
	return NULL;
}

const GElf_Phdr *elf_image_code_segment(const struct elf_image *elf, uint64_t elf_vaddr)
{
	const GElf_Phdr *segment = loaded_segment(elf, elf_vaddr);

	return segment && (segment->p_flags & PF_X) ? segment : NULL;
}

const GElf_Shdr *elf_image_code_section(const struct elf_image *elf, uint64_t elf_vaddr)
{
	vector_for_each(section, &elf->sections) {
		const GElf_Shdr *header = &section->header;

		if ((header->sh_flags & SHF_EXECINSTR) &&
		    elf_vaddr - header->sh_addr < header->sh_size)
			return header;
	}
	return NULL;
}

struct file_range elf_image_range_from(const struct elf_image *elf, uint64_t elf_vaddr)
{
	const GElf_Phdr *segment = loaded_segment(elf, elf_vaddr);

	if (!segment)
		return (struct file_range){ 0 };

	uint64_t skipped = elf_vaddr - segment->p_vaddr;
	return (struct file_range){ segment->p_offset + skipped, segment->p_filesz - skipped };
}

struct cursor elf_image_read(const struct elf_image *elf, struct file_range range, uint64_t offset,
			     uint64_t len)
{
	if (offset > range.size || len > range.size - offset)
		return (struct cursor){ .failed = true };
	return foreign_file_read(elf->file, range.offset + offset, len);
}

uint64_t elf_image_inflated_size(const struct elf_image *elf, const GElf_Shdr *section)
{
	if (!(section->sh_flags & SHF_COMPRESSED))
		return section->sh_size;

	struct cursor size =
		foreign_file_read(elf->file, section->sh_offset + elf->word_size, elf->word_size);
	return cursor_uint(&size, elf->word_size);
}

static bool unpack(uint32_t type, struct cursor packed, uint8_t *out, size_t size)
{
	uLongf got = size;

	if (type == ELFCOMPRESS_ZSTD)
		return ZSTD_decompress(out, size, packed.pos, packed.left) == size;
	return type == ELFCOMPRESS_ZLIB && uncompress(out, &got, packed.pos, packed.left) == Z_OK &&
	       got == size;
}

void *elf_image_inflate(const struct elf_image *elf, const GElf_Shdr *section, size_t max_size,
			size_t *size)
{
	uint64_t inflated_size = elf_image_inflated_size(elf, section);

	if (section->sh_size > max_size || !inflated_size || inflated_size > max_size)
		return NULL;

	struct cursor packed = foreign_file_read(elf->file, section->sh_offset, section->sh_size);
	uint32_t type = (uint32_t)cursor_uint(&packed, elf->word_size);

	cursor_skip(&packed, 2UL * elf->word_size); /* the size and the alignment */
	if (packed.failed || !foreign_file_may_derive(inflated_size))
		return NULL;

	AUTO(free) uint8_t *inflated = xmalloc(inflated_size);
	bool is_whole = unpack(type, packed, inflated, inflated_size);

	foreign_file_discard(elf->file, section->sh_offset, section->sh_size);
	*size = inflated_size;
	return is_whole ? TAKE(inflated) : NULL;
}

struct dynamic_entry {
	uint64_t value, value_vaddr;
};

static struct dynamic_entry find_dynamic(const struct elf_image *elf, uint64_t tag)
{
	const GElf_Phdr *segment = elf_image_segment(elf, PT_DYNAMIC);

	if (!segment)
		return (struct dynamic_entry){ 0 };

	struct cursor entries = foreign_file_read(elf->file, segment->p_offset,
						  MIN(segment->p_filesz, MAX_DYNAMIC_BYTES));
	for (uint64_t at = segment->p_vaddr;; at += 2UL * elf->word_size) {
		uint64_t found = cursor_uint(&entries, elf->word_size);
		uint64_t value = cursor_uint(&entries, elf->word_size);

		if (found == DT_NULL)
			return (struct dynamic_entry){ 0 };
		if (found == tag)
			return (struct dynamic_entry){ value, at + elf->word_size };
	}
}

uint64_t elf_image_dynamic(const struct elf_image *elf, uint64_t tag)
{
	return find_dynamic(elf, tag).value;
}

uint64_t elf_image_dynamic_vaddr(const struct elf_image *elf, uint64_t tag)
{
	return find_dynamic(elf, tag).value_vaddr;
}

static struct cursor find_build_id(const struct elf_image *elf, struct file_range range,
				   uint64_t alignment)
{
	struct cursor notes = elf_image_read(elf, range, 0, MIN(range.size, MAX_NOTE_BYTES));
	size_t size = notes.left;
	size_t padding_mask = alignment == 8 ? 7 : 3;

	while (notes.left) {
		uint32_t name_size = cursor_u32(&notes);
		uint32_t content_size = cursor_u32(&notes);
		uint32_t type = cursor_u32(&notes);
		struct cursor name = cursor_take(&notes, name_size);

		cursor_skip(&notes, (notes.left - size) & padding_mask);
		struct cursor content = cursor_take(&notes, content_size);
		cursor_skip(&notes, (notes.left - size) & padding_mask);
		if (type == NT_GNU_BUILD_ID && strcmp(cursor_string(&name), ELF_NOTE_GNU) == 0 &&
		    content.left <= ELF_MAX_BUILD_ID_BYTES)
			return content;
	}
	return (struct cursor){ 0 };
}

struct cursor elf_image_build_id(const struct elf_image *elf)
{
	/* Go puts this note in no segment, and a debug file's segments may describe the binary. */
	const GElf_Shdr *section = elf_image_section(elf, ".note.gnu.build-id");
	struct cursor id = { 0 };

	if (section)
		id = find_build_id(elf, (struct file_range){ section->sh_offset, section->sh_size },
				   section->sh_addralign);
	vector_for_each(segment, &elf->segments) {
		struct file_range range = { segment->p_offset, segment->p_filesz };

		if (segment->p_type == PT_NOTE && !id.left)
			id = find_build_id(elf, range, segment->p_align);
	}
	return id;
}

void elf_build_id_text(struct cursor id, char text[ELF_BUILD_ID_TEXT_BYTES])
{
	*text = '\0';
	for (; id.left && id.left <= ELF_MAX_BUILD_ID_BYTES; text += 2)
		snprintf(text, 3, "%02x", cursor_u8(&id));
}

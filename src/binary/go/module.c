#include "binary/go/module.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1
#define HEADER_NAMES_OFFSET 32 /* with 64-bit words */
#define NOTE_GO_BUILD_ID 4

#define CHUNK_BYTES (64 * KIB)
#define MAX_SEARCHED_BYTES (64 * MIB)
#define MAX_RELOCATION_BYTES (128 * MIB)
#define MAX_NOTE_BYTES (4 * KIB)
#define MAX_CANDIDATES 8

/* Indexes of the words of runtime.moduledata. A slice is a pointer, a length and a capacity. */
enum {
	WORD_HEADER = 0,
	SLICE_NAMES = 1,
	SLICE_UNIT_FILES = 4,
	SLICE_FILE_NAMES = 7,
	SLICE_PC_TABLES = 10,
	SLICE_FUNCTIONS = 13,
	SLICE_INDEX = 16,
	WORD_MIN_PC = 20,
	WORD_MAX_PC = 21,
	WORD_TEXT = 22,
	WORD_EARLIEST_GOFUNC = 38, /* in Go 1.18; it is 40 from 1.20, and 43 in 1.27 */
	WORD_COUNT = WORD_EARLIEST_GOFUNC + GO_MODULE_DATA_PLACES,
};

static bool has_go_note(const struct elf_image *elf, const GElf_Phdr *segment)
{
	struct cursor notes = foreign_file_read(elf->file, segment->p_offset,
						MIN(segment->p_filesz, MAX_NOTE_BYTES));

	while (notes.left) {
		uint64_t name_size = cursor_u32(&notes), content_size = cursor_u32(&notes);
		uint32_t type = cursor_u32(&notes);
		struct cursor name = cursor_take(&notes, roundup(name_size, 4));

		if (type == NOTE_GO_BUILD_ID && strcmp(cursor_string(&name), "Go") == 0)
			return true;
		cursor_skip(&notes, roundup(content_size, 4));
	}
	return false;
}

/* Where moduledata must be. Empty for a file that is not Go's. */
static struct file_range search_range(const struct elf_image *elf, uint64_t *elf_vaddr)
{
	const GElf_Shdr *section =
		elf_image_section(elf, ".go.module") ?: elf_image_section(elf, ".noptrdata");
	struct file_range range = { 0 };
	bool is_go = false;

	if (section) {
		*elf_vaddr = section->sh_addr;
		return (struct file_range){ section->sh_offset, section->sh_size };
	}
	if (elf->sections.count)
		return range;
	vector_for_each(segment, &elf->segments) {
		is_go = is_go || (segment->p_type == PT_NOTE && has_go_note(elf, segment));
		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_W)) {
			*elf_vaddr = segment->p_vaddr;
			range = (struct file_range){ segment->p_offset, segment->p_filesz };
		}
	}
	return is_go ? range : (struct file_range){ 0 };
}

/* Goes by lengths alone, since pointers may be waiting for their relocations. */
static bool looks_like_module(struct cursor words, size_t word_size)
{
	cursor_skip(&words, word_size);
	for (int slice = SLICE_NAMES; slice <= SLICE_INDEX; slice += 3) {
		uint64_t pointer = cursor_uint(&words, word_size);
		uint64_t length = cursor_uint(&words, word_size);

		if (!length || length == pointer || length != cursor_uint(&words, word_size))
			return false;
	}
	return true;
}

/*
 * Where a pointer has a relocation, lld leaves zero in the file, and on arm64 ld adds its offset
 * twice. The header says how far from it the names are, which shows either.
 */
static bool awaits_relocation(const struct elf_image *elf, const uint64_t words[WORD_COUNT])
{
	struct cursor offset = elf_image_read(elf, elf_image_range_from(elf, words[WORD_HEADER]),
					      HEADER_NAMES_OFFSET, sizeof(uint64_t));

	return !words[WORD_HEADER] ||
	       cursor_u64(&offset) != words[SLICE_NAMES] - words[WORD_HEADER];
}

static void relocate(const struct elf_image *elf, uint64_t elf_vaddr, uint64_t words[WORD_COUNT])
{
	const size_t step = CHUNK_BYTES * sizeof(Elf64_Rela) / 8;
	struct file_range range = elf_image_range_from(elf, elf_image_dynamic(elf, DT_RELA));

	range.size = MIN(range.size, MIN(elf_image_dynamic(elf, DT_RELASZ), MAX_RELOCATION_BYTES));
	for (uint64_t offset = 0; offset < range.size; offset += step) {
		struct cursor entries =
			elf_image_read(elf, range, offset, MIN(step, range.size - offset));

		if (entries.failed)
			return;
		while (entries.left) {
			uint64_t index = (cursor_u64(&entries) - elf_vaddr) / 8;
			uint64_t info = cursor_u64(&entries), addend = cursor_u64(&entries);

			if (index < WORD_COUNT && !ELF64_R_SYM(info))
				words[index] = addend;
		}
		foreign_file_discard(elf->file, range.offset, MIN(offset + step, range.size));
	}
}

static struct file_range slice_range(const struct elf_image *elf, const uint64_t *slice)
{
	struct file_range range = elf_image_range_from(elf, slice[0]);

	range.size = MIN(range.size, slice[1]);
	return range;
}

static uint64_t first_function_vaddr(const struct elf_image *elf, const struct go_module *module)
{
	struct cursor index = elf_image_read(elf, module->functions, 0, sizeof(uint32_t));

	return module->text_vaddr + cursor_u32(&index);
}

static bool read_module(const struct elf_image *elf, struct cursor bytes, uint64_t elf_vaddr,
			struct go_module *module)
{
	uint64_t words[WORD_COUNT];

	for (size_t i = 0; i < WORD_COUNT; i++)
		words[i] = cursor_uint(&bytes, elf->word_size);
	if (elf->word_size == 8 && awaits_relocation(elf, words))
		relocate(elf, elf_vaddr, words);

	struct cursor header = elf_image_read(elf, elf_image_range_from(elf, words[WORD_HEADER]), 0,
					      8 + elf->word_size);
	uint32_t magic = cursor_u32(&header);
	uint16_t padding = cursor_u16(&header);
	uint8_t pc_quantum = cursor_u8(&header), word_size = cursor_u8(&header);
	bool since_1_20 = magic == MAGIC_1_20;

	*module = (struct go_module){
		.names = slice_range(elf, &words[SLICE_NAMES]),
		/* Versions disagree on whether its length counts bytes or entries. */
		.unit_files = elf_image_range_from(elf, words[SLICE_UNIT_FILES]),
		.file_names = slice_range(elf, &words[SLICE_FILE_NAMES]),
		.pc_tables = slice_range(elf, &words[SLICE_PC_TABLES]),
		.functions = slice_range(elf, &words[SLICE_FUNCTIONS]),
		.function_count = cursor_uint(&header, elf->word_size),
		.text_vaddr = words[WORD_TEXT],
		.end_vaddr = words[WORD_MAX_PC],
		.pc_quantum = pc_quantum,
		.since_1_20 = since_1_20,
	};
	memcpy(module->function_data_places, &words[WORD_EARLIEST_GOFUNC],
	       sizeof(module->function_data_places));
	return (since_1_20 || magic == MAGIC_1_18) && !padding && pc_quantum &&
	       word_size == elf->word_size && module->function_count < module->functions.size / 8 &&
	       module->function_count + 1 == words[SLICE_INDEX + 1] &&
	       elf_image_code_segment(elf, module->text_vaddr) &&
	       first_function_vaddr(elf, module) == words[WORD_MIN_PC];
}

bool go_module_find(const struct elf_image *elf, struct go_module *module)
{
	const size_t size = (size_t)WORD_COUNT * elf->word_size;
	uint64_t elf_vaddr = 0;
	struct file_range range = search_range(elf, &elf_vaddr);
	int candidates_left = MAX_CANDIDATES;
	bool found = false;

	range.size = MIN(range.size, MAX_SEARCHED_BYTES);
	for (uint64_t start = 0; start < range.size && candidates_left && !found;
	     start += CHUNK_BYTES) {
		uint64_t len = MIN(CHUNK_BYTES + size, range.size - start);
		struct cursor chunk = elf_image_read(elf, range, start, len);

		if (chunk.failed)
			break;
		for (size_t at = 0;
		     at < CHUNK_BYTES && at + size <= len && candidates_left && !found;
		     at += elf->word_size) {
			struct cursor words = cursor_from(chunk, at);

			if (!looks_like_module(words, elf->word_size))
				continue;
			candidates_left--;
			found = read_module(elf, words, elf_vaddr + start + at, module);
		}
		foreign_file_discard(elf->file, range.offset, start + MIN(len, CHUNK_BYTES));
	}
	return found;
}

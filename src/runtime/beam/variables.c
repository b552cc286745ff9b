#include "runtime/beam/variables.h"

#include "binary/symbols/symbol_tables.h"

#define FUNCTION_START_BYTES 112
#define BYTES_BEFORE_MARK 40
#define WINDOW_BYTES (256 * KIB)
#define MAX_SEARCHED_BYTES (32 * MIB)
#define MAX_MARKS 256

/* erts_lookup_function_info() starts by storing this: movq $5, 8(%reg), less its first bytes. */
static const uint8_t lookup_mark[] = { 8, 5, 0, 0, 0 };

static struct cursor code_at(const struct elf_image *elf, uint64_t elf_vaddr, uint64_t len)
{
	struct file_range range = elf_image_range_from(elf, elf_vaddr);

	return elf_image_read(elf, range, 0, MIN(len, range.size));
}

static bool is_variable(const struct elf_image *elf, uint64_t elf_vaddr)
{
	vector_for_each(segment, &elf->segments) {
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_W &&
		    elf_vaddr - segment->p_vaddr < segment->p_memsz)
			return true;
	}
	return false;
}

/* The variable whose address or value an x86 instruction loads, by its opcode's place; or 0. */
static uint64_t x86_loaded(const struct elf_image *elf, struct cursor code, uint64_t elf_vaddr,
			   bool *is_address)
{
	uint8_t opcode = cursor_u8(&code), modrm = cursor_u8(&code);
	uint64_t target = elf_vaddr + 6 + (uint64_t)(int32_t)cursor_u32(&code);

	*is_address = opcode == 0x8d;
	return !code.failed && (*is_address || opcode == 0x8b) && (modrm & 0xc7) == 5 &&
			       is_variable(elf, target)
		       ? target
		       : 0;
}

/* The code loads the code index and the tables' address, and then multiplies the first by 32. */
static bool x86_find_ranges(const struct elf_image *elf, uint64_t start_vaddr,
			    struct beam_layout *layout, uint64_t *callee_vaddr)
{
	struct cursor code = code_at(elf, start_vaddr, FUNCTION_START_BYTES);
	uint64_t before_last = 0, last = 0;

	for (size_t at = 0; at < code.left; at++) {
		struct cursor rest = cursor_from(code, at);
		bool is_address;
		uint64_t variable = x86_loaded(elf, rest, start_vaddr + at, &is_address);
		uint64_t bytes = cursor_uint(&rest, 5);
		uint64_t target = start_vaddr + at + 5 + (uint64_t)(int32_t)(bytes >> 8);

		if (variable) {
			before_last = last;
			last = variable;
		} else if ((bytes & 0xfff8fffe) == 0x05e0c148 && before_last) { /* shl $5, %reg */
			if (layout->code_index_vaddr && before_last != layout->code_index_vaddr &&
			    last != layout->code_index_vaddr)
				return false;
			layout->code_index_vaddr = layout->code_index_vaddr ?: before_last;
			layout->ranges_vaddr =
				last == layout->code_index_vaddr ? before_last : last;
			return true;
		} else if ((uint8_t)bytes == 0xe8 && !*callee_vaddr &&
			   elf_image_code_segment(elf, target)) {
			*callee_vaddr = target;
		}
	}
	return false;
}

/* The tables' address is the first that it puts together, but for that of the code index. */
static bool arm64_find_ranges(const struct elf_image *elf, uint64_t start_vaddr,
			      struct beam_layout *layout, uint64_t *callee_vaddr)
{
	struct cursor code = code_at(elf, start_vaddr, FUNCTION_START_BYTES);
	uint64_t pages[32] = { 0 };

	for (uint64_t pc = start_vaddr; code.left >= 4 && !*callee_vaddr; pc += 4) {
		uint32_t word = cursor_u32(&code);

		if ((word & 0x9f000000) == 0x90000000) { /* adrp */
			int64_t distance = (int32_t)(word << 8) >> 13;

			pages[word & 0x1f] = (pc & ~0xfffULL) +
					     ((uint64_t)distance << 14 | (word >> 29 & 3) << 12);
		} else if (word >> 22 == 0x244) { /* add */
			uint64_t address = pages[word >> 5 & 0x1f] + (word >> 10 & 0xfff);

			if (address != layout->code_index_vaddr && is_variable(elf, address)) {
				layout->ranges_vaddr = address;
				return true;
			}
		} else if (word >> 26 == 0x25) { /* bl */
			*callee_vaddr = pc + (uint64_t)((int32_t)(word << 6) / 16);
		}
	}
	return false;
}

/* In the code that looks a module up, which is either there or in the first callee. */
static bool find_ranges(const struct elf_image *elf, uint64_t start_vaddr,
			struct beam_layout *layout)
{
	__auto_type find =
		elf->header.e_machine == EM_AARCH64 ? arm64_find_ranges : x86_find_ranges;
	uint64_t callee_vaddr = 0, unused = 0;

	return find(elf, start_vaddr, layout, &callee_vaddr) ||
	       (callee_vaddr && find(elf, callee_vaddr, layout, &unused));
}

static void x86_search_for_ranges(const struct elf_image *elf, uint64_t inside_vaddr,
				  struct beam_layout *layout)
{
	const GElf_Phdr *text = elf_image_code_segment(elf, inside_vaddr);
	uint64_t size = text ? MIN(text->p_filesz, MAX_SEARCHED_BYTES) : 0;

	for (uint64_t at = 0, marks = 0; at < size && marks < MAX_MARKS;) {
		struct cursor window = code_at(elf, text->p_vaddr + at, WINDOW_BYTES + KIB);
		const uint8_t *mark = window.left ? memmem(window.pos, window.left, lookup_mark,
							   sizeof(lookup_mark))
						  : NULL;

		if (!mark) {
			at += WINDOW_BYTES;
			continue;
		}
		marks++;
		at += (uint64_t)(mark - window.pos) + 1;
		if (mark - window.pos >= 2 && mark[-2] == 0xc7 &&
		    find_ranges(elf, text->p_vaddr + at - BYTES_BEFORE_MARK, layout))
			return;
	}
}

static uint64_t x86_find_atom_segments(const struct elf_image *elf, uint64_t start_vaddr)
{
	struct cursor code = code_at(elf, start_vaddr, FUNCTION_START_BYTES);

	for (size_t at = 0; at < code.left; at++) {
		bool is_address;
		uint64_t variable =
			x86_loaded(elf, cursor_from(code, at), start_vaddr + at, &is_address);

		if (variable)
			return variable + (is_address ? BEAM_ATOM_TABLE_SEGMENTS : 0);
	}
	return 0;
}

static uint64_t symbol(const struct elf_image *elf, const char *name, uint64_t least, uint64_t most)
{
	return symbol_tables_find_any(elf, name, (struct size_range){ least, most }).st_value;
}

bool beam_find_variables(const struct elf_image *elf, struct beam_layout *layout)
{
	const uint64_t ranges_bytes = BEAM_CODE_INDEXES * BEAM_RANGES_BYTES;
	uint64_t atoms = symbol(elf, "erts_atom_table", BEAM_ATOM_TABLE_SEGMENTS, KIB);
	uint64_t reader = symbol_tables_find_export(elf, BEAM_ATOM_READER).st_value;
	uint64_t lookup = symbol_tables_find_export(elf, "erts_lookup_function_info").st_value;
	bool is_x86 = elf->header.e_machine == EM_X86_64;

	layout->code_index_vaddr = symbol(elf, "the_active_code_index", 4, 4);
	layout->ranges_vaddr = symbol(elf, "r", ranges_bytes, ranges_bytes);
	if (!layout->ranges_vaddr && lookup)
		find_ranges(elf, lookup, layout);
	else if (!layout->ranges_vaddr && is_x86)
		x86_search_for_ranges(elf, reader, layout);

	if (atoms)
		layout->atom_segments_vaddr = atoms + BEAM_ATOM_TABLE_SEGMENTS;
	else if (is_x86)
		layout->atom_segments_vaddr = x86_find_atom_segments(elf, reader);
	return layout->code_index_vaddr && layout->ranges_vaddr && layout->atom_segments_vaddr;
}

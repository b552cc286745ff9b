#include "binary/dwarf/split_files.h"

#include <dwarf.h>
#include <errno.h>

#define MAX_SEARCHED_ABBREV_BYTES (4 * MIB)
#define MAX_COLUMNS 16
#define MAX_PROBES 1024

/* The numbers of a package's columns. GNU's version 2 has no lists, and agrees on the others. */
enum {
	COLUMN_INFO = 1,
	COLUMN_ABBREV = 3,
	COLUMN_STR_OFFSETS = 6,
	COLUMN_RNGLISTS = 8,
};

/* .debug_cu_index: a hash table of ids, and a row for each unit with its parts of the sections. */
struct package_index {
	uint32_t column_count, row_count, slot_count;
	struct cursor ids, rows, columns, offsets, sizes;
};

struct request {
	struct split_files *files;
	uint64_t id;
	struct split_unit *unit;
};

static bool names_a_split_unit(struct cursor abbrevs)
{
	while (abbrevs.left) {
		if (!cursor_uleb(&abbrevs))
			continue;
		cursor_uleb(&abbrevs); /* the tag */
		cursor_u8(&abbrevs);
		for (uint64_t name = 1, form = 1; name || form;) {
			name = cursor_uleb(&abbrevs);
			form = cursor_uleb(&abbrevs);
			if (name == DW_AT_dwo_name || name == DW_AT_GNU_dwo_name)
				return true;
			if (form == DW_FORM_implicit_const)
				cursor_sleb(&abbrevs);
		}
	}
	return false;
}

bool split_files_may_be_needed(const struct elf_image *elf)
{
	const GElf_Shdr *section = elf_image_section(elf, ".debug_abbrev");
	size_t size = 0;

	if (!section || !elf_image_section(elf, ".debug_addr"))
		return false;
	if (elf_image_inflated_size(elf, section) > MAX_SEARCHED_ABBREV_BYTES)
		return true;

	AUTO(free)
	void *inflated = section->sh_flags & SHF_COMPRESSED
				 ? elf_image_inflate(elf, section, MAX_SEARCHED_ABBREV_BYTES, &size)
				 : NULL;
	struct cursor abbrevs =
		inflated ? cursor_over(inflated, size)
			 : foreign_file_read(elf->file, section->sh_offset,
					     MIN(section->sh_size, MAX_SEARCHED_ABBREV_BYTES));

	return abbrevs.failed || names_a_split_unit(abbrevs);
}

/* Without rows if it is malformed. */
static struct package_index read_index(const struct dwarf_file *package)
{
	struct cursor bytes = dwarf_file_section(package, DWARF_CU_INDEX);
	struct package_index index;

	cursor_u32(&bytes); /* the version */
	index.column_count = cursor_u32(&bytes);
	index.row_count = cursor_u32(&bytes);
	index.slot_count = cursor_u32(&bytes);
	if (index.column_count > MAX_COLUMNS)
		return (struct package_index){ 0 };

	uint64_t row_bytes = 4 * (uint64_t)index.column_count;
	index.ids = cursor_take(&bytes, 8 * (uint64_t)index.slot_count);
	index.rows = cursor_take(&bytes, 4 * (uint64_t)index.slot_count);
	index.columns = cursor_take(&bytes, row_bytes);
	index.offsets = cursor_take(&bytes, row_bytes * index.row_count);
	index.sizes = cursor_take(&bytes, row_bytes * index.row_count);
	return bytes.failed || !row_bytes ? (struct package_index){ 0 } : index;
}

static uint64_t item_of(struct cursor table, uint64_t number, size_t item_size)
{
	struct cursor bytes = cursor_from(table, number * item_size);

	return cursor_uint(&bytes, item_size);
}

/* Rows count from 1. Empty if there is no such column. */
static struct file_range part_of(const struct package_index *index, uint64_t row, uint32_t column)
{
	for (uint32_t i = 0; i < index->column_count; i++) {
		uint64_t cell = (row - 1) * index->column_count + i;

		if (item_of(index->columns, i, 4) == column)
			return (struct file_range){ item_of(index->offsets, cell, 4),
						    item_of(index->sizes, cell, 4) };
	}
	return (struct file_range){ 0 };
}

/* 0 if there is none. */
static uint64_t row_of(const struct package_index *index, uint64_t id)
{
	uint64_t mask = index->slot_count - 1, slot = id & mask, step = (id >> 32 & mask) | 1;

	for (int i = 0; i < MAX_PROBES; i++, slot = (slot + step) & mask) {
		uint64_t row = item_of(index->rows, slot, 4);

		if (!row || item_of(index->ids, slot, 8) == id)
			return row;
	}
	return 0;
}

/* In a package a unit's abbreviations count from its own part, which libdw is not told of. */
static void point_at_abbreviations(struct dwarf_file *package)
{
	const struct package_index index = read_index(package);
	struct cursor info = dwarf_file_section(package, DWARF_INFO);

	for (uint64_t row = 1; row <= index.row_count; row++) {
		struct cursor header = cursor_from(info, part_of(&index, row, COLUMN_INFO).offset);
		size_t size = cursor_u32(&header) == UINT32_MAX ? 8 : 4;

		cursor_skip(&header, size == 8 ? 8 : 0);
		cursor_skip(&header, cursor_u16(&header) >= 5 ? 2 : 0);

		size_t place = package->sections[DWARF_INFO].offset + (info.left - header.left);
		uint64_t offset =
			cursor_uint(&header, size) + part_of(&index, row, COLUMN_ABBREV).offset;
		if (!header.failed)
			memcpy(package->image + place, &offset, size);
	}
}

static int load(struct dwarf_file *loaded, struct foreign_file *file)
{
	struct elf_image elf;
	int rc = elf_image_init(&elf, file) ?: dwarf_file_init_split(loaded, &elf);

	elf_image_done(&elf);
	if (rc == 0 && dwarf_file_has_too_many_units(loaded)) {
		dwarf_file_done(loaded);
		return -EFBIG;
	}
	return rc;
}

static bool take_if_wanted(const struct request *request, const struct dwarf_file *file,
			   Dwarf_CU *cu)
{
	struct split_unit *unit = request->unit;
	uint64_t id;
	uint8_t type;

	unit->file = file;
	return dwarf_cu_info(cu, &unit->version, &type, &unit->die, NULL, &id, &unit->address_size,
			     &unit->offset_size) == 0 &&
	       type == DW_UT_split_compile && id == request->id &&
	       (unit->address_size == 4 || unit->address_size == 8);
}

static int offer_package(void *context, struct foreign_file *file)
{
	struct dwarf_file *package = &((struct request *)context)->files->package;
	int rc = load(package, file);

	if (rc == 0)
		point_at_abbreviations(package);
	return rc;
}

static struct cursor section_part(const struct dwarf_file *file, enum dwarf_section section,
				  struct file_range part)
{
	struct cursor bytes = cursor_from(dwarf_file_section(file, section), part.offset);

	return cursor_take(&bytes, part.size);
}

static int find_in_package(struct request *request)
{
	struct split_files *files = request->files;
	const struct dwarf_file *package = &files->package;

	if (!package->dwarf && (!files->package_rc || files->package_rc == -EAGAIN))
		files->package_rc = files->finder->search(
			files->finder,
			&(struct split_wish){ .offer = offer_package, .context = request });
	if (!package->dwarf)
		return files->package_rc;

	const struct package_index index = read_index(package);
	uint64_t row = row_of(&index, request->id),
		 start = part_of(&index, row, COLUMN_INFO).offset;
	Dwarf_Off next;
	size_t header_bytes;
	Dwarf_Die die;

	if (!row ||
	    dwarf_nextcu(package->dwarf, start, &next, &header_bytes, NULL, NULL, NULL) != 0 ||
	    !dwarf_offdie(package->dwarf, start + header_bytes, &die) ||
	    !take_if_wanted(request, package, die.cu))
		return -ESTALE;
	request->unit->string_offsets =
		section_part(package, DWARF_STR_OFFSETS, part_of(&index, row, COLUMN_STR_OFFSETS));
	request->unit->range_lists =
		section_part(package, DWARF_RNGLISTS, part_of(&index, row, COLUMN_RNGLISTS));
	return 0;
}

static int offer_single(void *context, struct foreign_file *file)
{
	const struct request *request = context;
	AUTO(free) struct dwarf_file *single = xzalloc(sizeof(*single));
	int rc = load(single, file);

	if (rc < 0)
		return rc;
	for (Dwarf_CU *cu = NULL;
	     dwarf_get_units(single->dwarf, cu, &cu, NULL, NULL, NULL, NULL) == 0;) {
		if (!take_if_wanted(request, single, cu))
			continue;
		request->unit->string_offsets = dwarf_file_section(single, DWARF_STR_OFFSETS);
		request->unit->range_lists = dwarf_file_section(single, DWARF_RNGLISTS);
		request->files->single_bytes += single->image_bytes;
		vector_push(&request->files->singles, TAKE(single));
		return 0;
	}
	dwarf_file_done(single);
	return -ESTALE;
}

static void join(struct split_unit *unit, const struct dwarf_file *program, Dwarf_Die *skeleton)
{
	uint64_t first_address = dwarf_die_number(
		skeleton, DW_AT_addr_base, dwarf_die_number(skeleton, DW_AT_GNU_addr_base, 0));
	Dwarf_Addr base_vaddr;

	unit->addresses = cursor_from(dwarf_file_section(program, DWARF_ADDR), first_address);
	unit->base_vaddr = dwarf_lowpc(skeleton, &base_vaddr) == 0 ? base_vaddr : 0;
	if (unit->version >= 5)
		cursor_skip(&unit->string_offsets, 2 * (size_t)unit->offset_size); /* the header */
	else
		unit->range_lists =
			cursor_from(dwarf_file_section(program, DWARF_RANGES),
				    dwarf_die_number(skeleton, DW_AT_GNU_ranges_base, 0));
}

bool split_files_find(struct split_files *files, const struct dwarf_file *program,
		      Dwarf_Die *skeleton, struct split_unit *out)
{
	struct request request = { files, .unit = out };
	const struct split_wish wish = { dwarf_die_string(skeleton, DW_AT_dwo_name)
						 ?: dwarf_die_string(skeleton, DW_AT_GNU_dwo_name),
					 dwarf_die_string(skeleton, DW_AT_comp_dir), offer_single,
					 &request };

	if (!files->finder || !wish.name ||
	    dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, NULL, &request.id, NULL, NULL) != 0)
		return false;

	int package_rc = find_in_package(&request), rc = package_rc;
	if (rc < 0)
		rc = files->single_bytes > DWARF_FILE_MAX_BYTES
			     ? -EFBIG
			     : files->finder->search(files->finder, &wish);
	if (rc == 0)
		join(out, program, skeleton);
	else if (rc == -EAGAIN || package_rc == -EAGAIN)
		read_scope_fail(-EAGAIN);
	else if (rc == -ENOENT && package_rc != -ENOENT)
		files->finder->missed(files->finder, &(struct split_wish){ 0 }, package_rc);
	else
		files->finder->missed(files->finder, &wish, rc);
	return rc == 0;
}

bool split_files_are_held(const struct split_files *files)
{
	return files->package.dwarf || files->singles.count;
}

size_t split_files_memory_bytes(const struct split_files *files)
{
	return files->package.image_bytes + files->single_bytes;
}

void split_files_done(struct split_files *files)
{
	vector_for_each(single, &files->singles) {
		dwarf_file_done(*single);
		free(*single);
	}
	vector_done(&files->singles);
	dwarf_file_done(&files->package);
}

#include "binary/dwarf/lines.h"

#include <dwarf.h>
#include <limits.h>

#include "base/memory_budget.h"

#define MAX_ROWS (4 * MIB)
#define MAX_PATHS (256 * KIB)

struct header {
	const struct dwarf_file *file;
	uint16_t version;
	uint8_t offset_size, instruction_size, line_range, opcode_base;
	int8_t line_base;
	struct cursor operand_counts;
};

struct machine {
	struct dwarf_lines *lines;
	const struct header *header;
	struct dwarf_line row;
	size_t sequence_start; /* in rows */
};

struct field {
	const char *text;
	uint64_t number;
};

/* The zeros after each section end the string, so there is no need to read it now. */
static const char *string_in(const struct header *header, enum dwarf_section section,
			     struct cursor *cur)
{
	struct cursor text = cursor_from(dwarf_file_section(header->file, section),
					 cursor_uint(cur, header->offset_size));

	return text.left ? (const char *)text.pos : NULL;
}

static struct field read_field(const struct header *header, uint64_t form, struct cursor *cur)
{
	switch (form) {
	case DW_FORM_string:
		return (struct field){ .text = cursor_string(cur) };
	case DW_FORM_line_strp:
		return (struct field){ .text = string_in(header, DWARF_LINE_STR, cur) };
	case DW_FORM_strp:
		return (struct field){ .text = string_in(header, DWARF_STR, cur) };
	case DW_FORM_udata:
		return (struct field){ .number = cursor_uleb(cur) };
	case DW_FORM_data1:
		return (struct field){ .number = cursor_u8(cur) };
	case DW_FORM_data2:
		return (struct field){ .number = cursor_u16(cur) };
	case DW_FORM_data4:
		return (struct field){ .number = cursor_u32(cur) };
	case DW_FORM_data8:
		return (struct field){ .number = cursor_u64(cur) };
	case DW_FORM_data16:
		cursor_skip(cur, 16);
		break;
	case DW_FORM_block:
		cursor_skip(cur, cursor_uleb(cur));
		break;
	default:
		cursor_fail(cur);
	}
	return (struct field){ 0 };
}

static void read_paths_v5(const struct header *header, struct cursor *cur,
			  struct dwarf_paths *paths)
{
	uint8_t field_count = cursor_u8(cur);
	struct cursor formats = *cur;

	for (int i = 0; i < 2 * field_count; i++)
		cursor_uleb(cur);

	uint64_t count = cursor_uleb(cur);
	if (count > MIN(MAX_PATHS, cur->left))
		cursor_fail(cur);
	while (count-- && !cur->failed) {
		struct cursor format = formats;
		struct dwarf_path path = { 0 };

		for (int i = 0; i < field_count; i++) {
			uint64_t content = cursor_uleb(&format);
			struct field field = read_field(header, cursor_uleb(&format), cur);

			if (content == DW_LNCT_path)
				path.name = field.text;
			else if (content == DW_LNCT_directory_index)
				path.directory = field.number;
		}
		vector_push(paths, path);
	}
}

/* Before DWARF 5, entry 0 is not in the table, and an empty name ends it. */
static void read_paths_v4(struct cursor *cur, const char *first, bool are_files,
			  struct dwarf_paths *paths)
{
	vector_push(paths, (struct dwarf_path){ .name = first });
	for (struct dwarf_path path = { 0 }; *(path.name = cursor_string(cur));) {
		if (are_files) {
			path.directory = cursor_uleb(cur);
			cursor_uleb(cur); /* the time */
			cursor_uleb(cur); /* the size */
		}
		vector_push(paths, path);
		if (paths->count > MAX_PATHS)
			cursor_fail(cur);
	}
}

/* Returns the program that follows the header. */
static struct cursor read_header(struct dwarf_lines *lines, struct header *header,
				 struct cursor cur, const char *compile_dir)
{
	uint64_t length = cursor_u32(&cur);

	header->offset_size = length == UINT32_MAX ? 8 : 4;
	struct cursor table = cursor_take(&cur, length == UINT32_MAX ? cursor_u64(&cur) : length);

	header->version = cursor_u16(&table);
	if (header->version >= 5)
		cursor_skip(&table, 2); /* the sizes of addresses and segments */
	cur = cursor_take(&table, cursor_uint(&table, header->offset_size));
	header->instruction_size = cursor_u8(&cur);
	uint8_t operations_per_instruction = header->version >= 4 ? cursor_u8(&cur) : 1;
	cursor_skip(&cur, 1); /* whether rows are statements */
	header->line_base = (int8_t)cursor_u8(&cur);
	header->line_range = cursor_u8(&cur);
	header->opcode_base = cursor_u8(&cur);
	header->operand_counts = cursor_take(&cur, (uint64_t)header->opcode_base - 1);
	if (header->version >= 5) {
		read_paths_v5(header, &cur, &lines->directories);
		read_paths_v5(header, &cur, &lines->files);
	} else {
		read_paths_v4(&cur, compile_dir, false, &lines->directories);
		read_paths_v4(&cur, NULL, true, &lines->files);
	}
	if (cur.failed || header->version < 2 || header->version > 5 || !header->line_range ||
	    operations_per_instruction > 1)
		cursor_fail(&table);
	return table;
}

/* Of the rows for one address, only the last has any code. */
static void add_row(struct machine *machine)
{
	struct dwarf_lines *lines = machine->lines;

	if (lines->rows.count > machine->sequence_start &&
	    lines->rows.items[lines->rows.count - 1].elf_vaddr == machine->row.elf_vaddr)
		lines->rows.count--;
	vector_push(&lines->rows, machine->row);
}

static void start_sequence(struct machine *machine)
{
	machine->row = (struct dwarf_line){ .file = 1, .line = 1 };
	machine->sequence_start = machine->lines->rows.count;
}

static void end_sequence(struct machine *machine)
{
	struct dwarf_lines *lines = machine->lines;

	machine->row.line = 0;
	add_row(machine);
	if (!dwarf_file_has_code(machine->header->file,
				 lines->rows.items[machine->sequence_start].elf_vaddr,
				 machine->row.elf_vaddr))
		lines->rows.count = machine->sequence_start;
	start_sequence(machine);
}

static void run_extended(struct machine *machine, struct cursor instruction)
{
	uint8_t opcode = cursor_u8(&instruction);

	if (opcode == DW_LNE_end_sequence)
		end_sequence(machine);
	else if (opcode == DW_LNE_set_address)
		machine->row.elf_vaddr = cursor_uint(&instruction, instruction.left);
}

static void advance(struct machine *machine, uint64_t instructions)
{
	machine->row.elf_vaddr += instructions * machine->header->instruction_size;
}

static void run_instruction(struct machine *machine, struct cursor *program)
{
	const struct header *header = machine->header;
	uint8_t opcode = cursor_u8(program);

	if (opcode >= header->opcode_base) {
		int special = opcode - header->opcode_base;

		advance(machine, special / header->line_range);
		machine->row.line += (uint32_t)(header->line_base + special % header->line_range);
		add_row(machine);
		return;
	}
	switch (opcode) {
	case 0:
		run_extended(machine, cursor_take(program, cursor_uleb(program)));
		break;
	case DW_LNS_copy:
		add_row(machine);
		break;
	case DW_LNS_advance_pc:
		advance(machine, cursor_uleb(program));
		break;
	case DW_LNS_advance_line:
		machine->row.line += (uint32_t)cursor_sleb(program);
		break;
	case DW_LNS_set_file:
		machine->row.file = (uint32_t)cursor_uleb(program);
		break;
	case DW_LNS_const_add_pc:
		advance(machine, (UINT8_MAX - header->opcode_base) / header->line_range);
		break;
	case DW_LNS_fixed_advance_pc:
		machine->row.elf_vaddr += cursor_u16(program);
		break;
	default: {
		struct cursor count = cursor_from(header->operand_counts, opcode - 1U);

		for (uint8_t left = cursor_u8(&count); left; left--)
			cursor_uleb(program);
	}
	}
}

/* Where one sequence ends and another starts, the end comes first. */
static int compare_rows(const void *left, const void *right)
{
	const struct dwarf_line *a = left, *b = right;

	if (a->elf_vaddr != b->elf_vaddr)
		return COMPARE(a->elf_vaddr, b->elf_vaddr);
	return COMPARE(a->line, b->line);
}

void dwarf_lines_init(struct dwarf_lines *lines, const struct dwarf_file *file, uint64_t offset,
		      const char *compile_dir)
{
	*lines = (struct dwarf_lines){ 0 };

	struct header header = { .file = file };
	struct machine machine = { .lines = lines, .header = &header };
	struct cursor table = cursor_from(dwarf_file_section(file, DWARF_LINE), offset);
	struct cursor program = read_header(lines, &header, table, compile_dir);

	start_sequence(&machine);
	size_t max_rows = MIN(MAX_ROWS, memory_budget_room() / (2 * sizeof(*lines->rows.items)));

	while (program.left && lines->rows.count < max_rows)
		run_instruction(&machine, &program);
	lines->rows.count = machine.sequence_start;
	if (program.failed)
		dwarf_lines_done(lines);
	vector_sort(&lines->rows, compare_rows);
}

void dwarf_lines_done(struct dwarf_lines *lines)
{
	vector_done(&lines->rows);
	vector_done(&lines->directories);
	vector_done(&lines->files);
}

size_t dwarf_lines_memory_bytes(const struct dwarf_lines *lines)
{
	return lines->rows.capacity * sizeof(struct dwarf_line) +
	       (lines->directories.capacity + lines->files.capacity) * sizeof(struct dwarf_path);
}

struct dwarf_line dwarf_lines_at(const struct dwarf_lines *lines, uint64_t elf_vaddr)
{
	size_t low = 0, high = lines->rows.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (lines->rows.items[middle].elf_vaddr <= elf_vaddr)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? lines->rows.items[low - 1] : (struct dwarf_line){ 0 };
}

/* Takes path. */
static char *within(const struct dwarf_lines *lines, uint64_t directory, char *path)
{
	const char *name = directory < lines->directories.count
				   ? lines->directories.items[directory].name
				   : NULL;

	if (path[0] == '/' || !name || !name[0])
		return path;

	AUTO(free) char *relative = path;
	return xasprintf("%.*s/%s", PATH_MAX, name, relative);
}

char *dwarf_lines_path(const struct dwarf_lines *lines, uint64_t file)
{
	if (file >= lines->files.count || !lines->files.items[file].name)
		return NULL;

	const struct dwarf_path *entry = &lines->files.items[file];
	char *path = within(lines, entry->directory, xstrndup(entry->name, PATH_MAX));

	/* Directory 0 is where the compiler ran. */
	return entry->directory ? within(lines, 0, path) : path;
}

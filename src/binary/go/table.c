#include "binary/go/table.h"

#include <string.h>

#include "base/log.h"
#include "binary/go/module.h"

#define INDEX_ENTRY_BYTES 8
#define USUAL_STRING_BYTES 256
#define MAX_STRING_BYTES (64 * KIB)
#define PC_TABLE_WINDOW_BYTES 512
#define MAX_PC_PAIR_BYTES 10
#define MAX_STEPS_PER_QUERY 1000000
#define MAX_FUNCTIONS_SEARCHED 8192
/* For finding the inline trees. The runtime comes first, and a third of its functions have one. */
#define CHECKED_FUNCTIONS 128
#define CONVINCING_TREES 8

#define FLAG_WRITES_SP 2
#define PCDATA_INLINE_INDEX 2
#define FUNCDATA_INLINE_TREE 3

struct go_table {
	const struct elf_image *elf;
	struct go_module module;
	struct file_range function_data;
	bool has_sought_function_data;
	uint32_t steps_left; /* of this query, through tables of values by pc */
};

/* runtime._func. The tables are offsets among the pc tables, or 0. */
struct function {
	uint64_t start_vaddr;
	uint32_t name, sp_table, file_table, line_table, first_unit_file;
	uint32_t pcdata_count, start_line;
	uint8_t flags, funcdata_count;
	uint64_t pcdata_offset; /* of two arrays: pcdata, and then funcdata */
};

struct go_table *go_table_open(struct elf_image *elf)
{
	struct go_table table = { .elf = elf };

	return go_module_find(elf, &table.module) ? xmemdup(&table, sizeof(table)) : NULL;
}

struct go_table *go_table_copy(const struct go_table *table)
{
	return xmemdup(table, sizeof(*table));
}

void go_table_trim(struct go_table *table)
{
	const struct go_module *module = &table->module;
	const struct file_range parts[] = { module->names, module->file_names, module->pc_tables,
					    module->functions };

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		foreign_file_empty(table->elf->file, parts[i].offset, parts[i].size);
}

void go_table_free(struct go_table *table)
{
	free(table);
}

size_t go_table_memory_bytes(const struct go_table *table)
{
	return sizeof(*table);
}

bool go_table_has_start_lines(const struct go_table *table)
{
	return table->module.since_1_20;
}

/* UINT32_MAX, which Go too uses for "none", if it cannot be read. */
static uint32_t read_u32(const struct go_table *table, struct file_range range, uint64_t offset)
{
	struct cursor bytes = elf_image_read(table->elf, range, offset, sizeof(uint32_t));

	return bytes.failed ? UINT32_MAX : cursor_u32(&bytes);
}

static struct cursor read_up_to(const struct go_table *table, struct file_range range,
				uint64_t offset, uint64_t max_len)
{
	return elf_image_read(table->elf, range, offset, MIN(max_len, range.size - offset));
}

/* NULL if it is empty or does not end. */
static const char *read_string(const struct go_table *table, struct file_range range,
			       uint32_t offset)
{
	struct cursor bytes = read_up_to(table, range, offset, USUAL_STRING_BYTES);
	const char *text = cursor_string(&bytes);

	if (bytes.failed) {
		bytes = read_up_to(table, range, offset, MAX_STRING_BYTES);
		text = cursor_string(&bytes);
	}
	return *text ? text : NULL;
}

static bool read_function(const struct go_table *table, uint64_t offset, struct function *out)
{
	const struct go_module *module = &table->module;
	size_t size = module->since_1_20 ? 44 : 40;
	struct cursor record = elf_image_read(table->elf, module->functions, offset, size);

	out->start_vaddr = module->text_vaddr + cursor_u32(&record);
	out->name = cursor_u32(&record);
	cursor_skip(&record, 8); /* args, deferreturn */
	out->sp_table = cursor_u32(&record);
	out->file_table = cursor_u32(&record);
	out->line_table = cursor_u32(&record);
	out->pcdata_count = cursor_u32(&record);
	out->first_unit_file = cursor_u32(&record);
	out->start_line = module->since_1_20 ? cursor_u32(&record) : 0;
	cursor_skip(&record, 1); /* funcID */
	out->flags = cursor_u8(&record);
	cursor_skip(&record, 1);
	out->funcdata_count = cursor_u8(&record);
	out->pcdata_offset = offset + size;
	return !record.failed;
}

/* Begins a query. */
static bool find_function(struct go_table *table, uint64_t elf_vaddr, struct function *out)
{
	const struct go_module *module = &table->module;
	uint64_t low = 0, high = module->function_count;

	if (elf_vaddr < module->text_vaddr || elf_vaddr >= module->end_vaddr)
		return false;
	while (low < high) {
		uint64_t middle = low + (high - low) / 2;
		uint32_t start = read_u32(table, module->functions, middle * INDEX_ENTRY_BYTES);

		if (start == UINT32_MAX)
			return false;
		if (start <= elf_vaddr - module->text_vaddr)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low)
		return false;

	uint64_t entry = (low - 1) * INDEX_ENTRY_BYTES;
	table->steps_left = MAX_STEPS_PER_QUERY;
	return read_function(table, read_u32(table, module->functions, entry + 4), out) &&
	       out->start_vaddr <= elf_vaddr &&
	       out->start_vaddr == module->text_vaddr + read_u32(table, module->functions, entry);
}

/* A table is pairs of varints: a zig-zag change of the value, and how much code it holds for. */
static bool value_at(struct go_table *table, const struct function *function, uint64_t offset,
		     uint64_t elf_vaddr, int32_t *out)
{
	uint64_t end_vaddr = function->start_vaddr;
	uint32_t value = UINT32_MAX;
	struct cursor pairs = { 0 };

	for (bool first = true; offset && table->steps_left; first = false, table->steps_left--) {
		if (pairs.left < MAX_PC_PAIR_BYTES)
			pairs = read_up_to(table, table->module.pc_tables, offset,
					   PC_TABLE_WINDOW_BYTES);

		size_t left = pairs.left;
		uint32_t change = (uint32_t)cursor_uleb(&pairs);
		end_vaddr += (uint64_t)(uint32_t)cursor_uleb(&pairs) * table->module.pc_quantum;
		if (pairs.failed || (!change && !first))
			return false;
		value += change & 1 ? ~(change >> 1) : change >> 1;
		if (elf_vaddr < end_vaddr) {
			*out = (int32_t)value;
			return true;
		}
		offset += left - pairs.left;
	}
	return false;
}

bool go_table_function_at(struct go_table *table, uint64_t elf_vaddr, struct binary_function *out)
{
	struct function function;

	if (!find_function(table, elf_vaddr, &function))
		return false;
	*out = (struct binary_function){ function.start_vaddr,
					 read_string(table, table->module.names, function.name),
					 .is_go = true };
	return out->name != NULL;
}

bool go_table_find(const struct go_table *table, const char *name, uint64_t *start_vaddr,
		   uint64_t *size)
{
	const struct go_module *module = &table->module;

	for (uint64_t i = 0; i < MIN(module->function_count, MAX_FUNCTIONS_SEARCHED); i++) {
		uint64_t entry = i * INDEX_ENTRY_BYTES;
		struct function function;

		if (!read_function(table, read_u32(table, module->functions, entry + 4), &function))
			return false;
		if (strcmp(read_string(table, module->names, function.name) ?: "", name) != 0)
			continue;
		*start_vaddr = function.start_vaddr;
		*size = module->text_vaddr +
			read_u32(table, module->functions, entry + INDEX_ENTRY_BYTES) -
			*start_vaddr;
		return true;
	}
	return false;
}

bool go_table_frame_at(const struct go_table *shared, uint64_t elf_vaddr, struct go_frame *out)
{
	struct go_table own = *shared, *table = &own; /* with steps of its own */
	struct function function;

	if (!find_function(table, elf_vaddr, &function) ||
	    !value_at(table, &function, function.sp_table, elf_vaddr, &out->sp_delta))
		return false;
	out->name = read_string(table, table->module.names, function.name);
	out->writes_sp = function.flags & FLAG_WRITES_SP;
	return out->name != NULL;
}

static struct source_frame source_frame_at(struct go_table *table, const struct function *function,
					   uint32_t name, uint64_t elf_vaddr)
{
	const struct go_module *module = &table->module;
	struct source_frame frame = { .function = read_string(table, module->names, name) };
	int32_t file, line;

	if (value_at(table, function, function->file_table, elf_vaddr, &file) && file >= 0) {
		uint64_t index = (uint64_t)function->first_unit_file + (uint64_t)file;

		frame.file = read_string(table, module->file_names,
					 read_u32(table, module->unit_files, 4 * index));
	}
	if (value_at(table, function, function->line_table, elf_vaddr, &line) && line > 0)
		frame.line = (uint32_t)line;
	return frame;
}

/* runtime.inlinedCall */
struct inlined_call {
	uint32_t name, start_line;
	uint64_t caller_vaddr; /* an instruction whose position is that of the call */
};

/* Where the function's inline tree is in the function data, and the table of indexes into it. */
static bool find_tree(const struct go_table *table, const struct function *function, uint32_t *tree,
		      uint32_t *index_table)
{
	const struct go_module *module = &table->module;
	uint64_t funcdata_offset = function->pcdata_offset + 4 * (uint64_t)function->pcdata_count;

	if (function->pcdata_count <= PCDATA_INLINE_INDEX ||
	    function->funcdata_count <= FUNCDATA_INLINE_TREE)
		return false;
	*index_table = read_u32(table, module->functions,
				function->pcdata_offset + UINT64_C(4) * PCDATA_INLINE_INDEX);
	*tree = read_u32(table, module->functions,
			 funcdata_offset + UINT64_C(4) * FUNCDATA_INLINE_TREE);
	return *index_table && *tree != UINT32_MAX;
}

/* False unless it has a name, and a caller in the function that comes before it in the tree. */
static bool read_call(struct go_table *table, const struct function *function, uint32_t tree,
		      uint32_t index_table, int32_t index, struct inlined_call *out)
{
	const struct go_module *module = &table->module;
	uint64_t size = module->since_1_20 ? 16 : 20;
	struct cursor call = elf_image_read(table->elf, table->function_data,
					    tree + size * (uint64_t)index, size);
	int32_t caller_index;

	cursor_skip(&call, module->since_1_20 ? 4 : 12);
	out->name = cursor_u32(&call);
	out->caller_vaddr = function->start_vaddr + cursor_u32(&call);
	out->start_line = module->since_1_20 ? cursor_u32(&call) : 0;

	struct cursor before_name = elf_image_read(table->elf, module->names, out->name - 1, 1);
	bool starts_name = !out->name || (cursor_u8(&before_name) == 0 && !before_name.failed);

	return !call.failed && starts_name &&
	       value_at(table, function, index_table, out->caller_vaddr, &caller_index) &&
	       caller_index < index;
}

static bool trees_make_sense(struct go_table *table)
{
	const struct go_module *module = &table->module;
	size_t trees = 0;

	table->steps_left = MAX_STEPS_PER_QUERY;
	for (uint64_t i = 0; i < MIN(module->function_count, CHECKED_FUNCTIONS); i++) {
		uint32_t offset = read_u32(table, module->functions, i * INDEX_ENTRY_BYTES + 4);
		struct function function;
		struct inlined_call call;
		uint32_t tree, index_table;

		if (!read_function(table, offset, &function) ||
		    !find_tree(table, &function, &tree, &index_table))
			continue;
		if (!read_call(table, &function, tree, index_table, 0, &call))
			return false;
		trees += call.name != 0; /* Go 1.21 has a name there, but mere zeros pass too */
	}
	return trees >= CONVINCING_TREES;
}

/* False if there is none to be trusted, or if the file is not to be had just now. */
static bool has_function_data(struct go_table *table)
{
	static bool has_warned;
	READ_SCOPE(reads);

	for (size_t i = 0; i < GO_MODULE_DATA_PLACES && !table->has_sought_function_data; i++) {
		table->function_data =
			elf_image_range_from(table->elf, table->module.function_data_places[i]);
		table->has_sought_function_data =
			table->function_data.size && trees_make_sense(table);
	}
	if (table->has_sought_function_data)
		return table->function_data.size;

	table->function_data = (struct file_range){ 0 };
	table->has_sought_function_data = !reads.rc;
	if (table->has_sought_function_data && !has_warned) {
		log_warning(
			"a Go program keeps its inlined calls in a way that is not known here; they show only if it has DWARF");
		has_warned = true;
	}
	return false;
}

size_t go_table_source_at(struct go_table *table, uint64_t elf_vaddr,
			  struct source_frame frames[SOURCE_MAX_FRAMES])
{
	struct function function;
	uint32_t tree = 0, index_table = 0;

	if (!find_function(table, elf_vaddr, &function) || !function.line_table)
		return 0;
	if (find_tree(table, &function, &tree, &index_table) && !has_function_data(table))
		return 0;
	for (size_t count = 0; count < SOURCE_MAX_FRAMES; count++) {
		struct inlined_call call;
		int32_t index;

		if (!value_at(table, &function, index_table, elf_vaddr, &index) || index < 0) {
			frames[count] = source_frame_at(table, &function, function.name, elf_vaddr);
			frames[count].start_line = function.start_line;
			return count + 1;
		}
		if (!read_call(table, &function, tree, index_table, index, &call))
			return 0;
		frames[count] = source_frame_at(table, &function, call.name, elf_vaddr);
		frames[count].start_line = call.start_line;
		elf_vaddr = call.caller_vaddr;
	}
	return 0;
}

#include "uprobe/function.h"

#include <errno.h>
#include <string.h>

#include "base/nearest.h"
#include "binary/symbols/symbol_tables.h"
#include "symbol/native_name.h"

#define MAX_SYMBOLS 2000000

struct search {
	struct elf_image elf;
	struct nearest nearest;
	struct function_starts *starts;
	bool demangles, is_indirect, has_too_many;
};

static void add_start(struct search *search, uint64_t elf_vaddr)
{
	struct function_starts *starts = search->starts;
	const GElf_Phdr *segment = elf_image_code_segment(&search->elf, elf_vaddr);

	if (!segment)
		return;

	uint64_t offset = segment->p_offset + (elf_vaddr - segment->p_vaddr);
	for (size_t i = 0; i < starts->count; i++) {
		if (starts->file_offsets[i] == offset)
			return;
	}
	if (starts->count < FUNCTION_MAX_STARTS)
		starts->file_offsets[starts->count++] = offset;
	else
		search->has_too_many = true;
}

static void consider(struct search *search, const GElf_Sym *symbol, const char *symbol_name)
{
	/* A function's cold part has its name in a frame, but is jumped to and never called. */
	if (search->demangles && strstr(symbol_name, ".cold"))
		return;

	AUTO(free)
	char *name = search->demangles
			     ? native_name_of_symbol(symbol_name)
			     : xasprintf("%.*s", (int)strcspn(symbol_name, "@"), symbol_name);

	if (strcmp(name, search->nearest.wanted) != 0) {
		if (search->demangles)
			nearest_consider(&search->nearest, name);
	} else if (GELF_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC) {
		search->is_indirect = true;
	} else {
		add_start(search, symbol->st_value);
	}
}

static void search_table(struct search *search, struct symbol_table table)
{
	const struct elf_image *elf = &search->elf;
	size_t size = symbol_tables_entry_size(elf);

	for (uint64_t i = 0; i < MIN(table.entries.size / size, MAX_SYMBOLS); i++) {
		struct cursor entry = elf_image_read(elf, table.entries, i * size, size);
		GElf_Sym symbol = symbol_tables_read_entry(elf, &entry);
		int type = GELF_ST_TYPE(symbol.st_info);

		if (entry.failed)
			return;
		if (symbol.st_shndx != SHN_UNDEF && (type == STT_FUNC || type == STT_GNU_IFUNC))
			consider(search, &symbol,
				 symbol_tables_read_name(elf, table.names, symbol.st_name));
	}
}

static int search_tables(struct search *search, struct error *err)
{
	const char *name = search->nearest.wanted;
	struct symbol_table all = symbol_tables_static(&search->elf);
	READ_SCOPE(reads);

	for (int pass = 0; pass < 2 && !search->starts->count && !search->is_indirect; pass++) {
		search->demangles = pass;
		search_table(search, symbol_tables_dynamic(&search->elf));
		search_table(search, all);
	}
	if (reads.rc)
		return error_sys(err, reads.rc, "read its symbols");
	if (search->is_indirect)
		return error_usage(
			err, -EINVAL,
			"'%s' is an IFUNC, which only chooses an implementation when the file is loaded; probe that, or a caller",
			name);
	if (search->has_too_many)
		return error_usage(err, -E2BIG,
				   "more than %d functions are called '%s'; give one's symbol",
				   FUNCTION_MAX_STARTS, name);
	if (search->starts->count)
		return 0;
	error_usage(err, -ENOENT, "it has no function '%s'%s", name,
		    all.entries.size ? "" : " among those that it exports, and is stripped");
	return nearest_advise(&search->nearest, err, -ENOENT);
}

int function_find(struct foreign_file *file, const char *name, struct function_starts *out,
		  struct error *err)
{
	struct search search = { .nearest.wanted = name, .starts = out };
	int rc = elf_image_init(&search.elf, file);

	out->count = 0;
	rc = rc < 0 ? error_sys(err, rc, "read it") : search_tables(&search, err);
	elf_image_done(&search.elf);
	return rc;
}

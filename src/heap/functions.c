/*
 * A large program has tens of megabytes of names, in no order. So that little is held at a time,
 * one pass marks where the names of functions start, and a second reads the names in the order of
 * the file. Only if one is known does a third pass fetch the addresses.
 */
#include "heap/functions.h"

#include <errno.h>

#include "base/table.h"
#include "binary/symbols/symbol_tables.h"

#define MAX_SYMBOLS 4000000
#define MAX_NAMES_BYTES (512 * MIB)
#define MAX_KNOWN_SYMBOLS 1024
#define WINDOW_BYTES (768 * KIB) /* a whole number of symbols, and of words of marks */

struct search {
	const struct elf_image *elf;
	struct symbol_table table;
	uint64_t *marks; /* a bit for each byte of the names */
	struct table meanings; /* by the offset of the name */
	struct known_functions *out;
};

/* With the window before it, since a piece of the file may lie in both. */
static void discard_window(const struct search *search, struct file_range range, uint64_t offset)
{
	uint64_t start = offset - MIN(offset, WINDOW_BYTES);

	if (range.size > WINDOW_BYTES)
		foreign_file_discard(search->elf->file, range.offset + start,
				     MIN(offset + WINDOW_BYTES, range.size) - start);
}

static void visit_functions(struct search *search,
			    void (*visit)(struct search *search, const GElf_Sym *symbol))
{
	struct file_range range = search->table.entries;

	for (uint64_t offset = 0; offset < range.size; offset += WINDOW_BYTES) {
		struct cursor entries = elf_image_read(search->elf, range, offset,
						       MIN(WINDOW_BYTES, range.size - offset));

		if (entries.failed)
			return;
		while (entries.left >= sizeof(Elf64_Sym)) {
			GElf_Sym symbol = symbol_tables_read_entry(search->elf, &entries);

			if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC &&
			    symbol.st_shndx != SHN_UNDEF &&
			    symbol.st_name < search->table.names.size)
				visit(search, &symbol);
		}
		discard_window(search, range, offset);
	}
}

static void mark_name(struct search *search, const GElf_Sym *symbol)
{
	search->marks[symbol->st_name / 64] |= UINT64_C(1) << symbol->st_name % 64;
}

static void consider_name(struct search *search, uint32_t offset, struct cursor bytes)
{
	char name[ALLOCATOR_MAX_NAME_BYTES + 1] = "";

	cursor_copy(&bytes, name, MIN(bytes.left, ALLOCATOR_MAX_NAME_BYTES));

	struct name_meaning meaning = allocators_meaning_of(name);
	if ((meaning.role || meaning.allocator) && search->meanings.count <= MAX_KNOWN_SYMBOLS)
		*(struct name_meaning *)table_insert(&search->meanings, &offset, NULL) = meaning;
}

static void read_marked_names(struct search *search)
{
	struct file_range range = search->table.names;

	for (uint64_t start = 0; start < range.size; start += WINDOW_BYTES) {
		uint64_t end = MIN(start + WINDOW_BYTES, range.size);
		struct cursor window =
			elf_image_read(search->elf, range, start,
				       MIN(end + ALLOCATOR_MAX_NAME_BYTES, range.size) - start);

		if (window.failed)
			return;
		for (uint64_t first = start; first < end; first += 64) {
			for (uint64_t left = search->marks[first / 64]; left; left &= left - 1) {
				uint64_t offset = first + (uint64_t)__builtin_ctzll(left);
				struct cursor bytes = window;

				cursor_skip(&bytes, offset - start);
				consider_name(search, (uint32_t)offset, bytes);
			}
		}
		discard_window(search, range, start);
	}
}

static void add_if_known(struct search *search, const GElf_Sym *symbol)
{
	const struct name_meaning *meaning = table_find(&search->meanings, &symbol->st_name);
	struct known_functions *out = search->out;

	if (!meaning)
		return;
	out->allocator = MAX(out->allocator, meaning->allocator);
	if (meaning->role && out->list.count <= MAX_KNOWN_SYMBOLS)
		vector_push(&out->list, (struct known_function){ symbol->st_value, symbol->st_size,
								 meaning->role, meaning->kind });
}

static int search_table(const struct elf_image *elf, struct symbol_table table,
			struct known_functions *out)
{
	table.entries.size = MIN(table.entries.size, MAX_SYMBOLS * sizeof(Elf64_Sym));
	table.names.size = MIN(table.names.size, foreign_file_size(elf->file));
	table.names.size = MIN(table.names.size, MAX_NAMES_BYTES);

	size_t marks_bytes = (table.names.size / 64 + 1) * sizeof(uint64_t);
	if (!foreign_file_may_derive(marks_bytes))
		return -ENOMEM;

	AUTO(free) uint64_t *marks = xzalloc(marks_bytes);
	struct search search = { elf, table, marks, TABLE_OF(uint32_t, struct name_meaning), out };

	visit_functions(&search, mark_name);
	read_marked_names(&search);
	if (search.meanings.count)
		visit_functions(&search, add_if_known);

	bool has_too_many = MAX(search.meanings.count, out->list.count) > MAX_KNOWN_SYMBOLS;
	table_done(&search.meanings);
	return has_too_many ? -E2BIG : 0;
}

static int compare_addresses(const void *a, const void *b)
{
	const struct known_function *left = a, *right = b;

	return COMPARE(left->elf_vaddr, right->elf_vaddr);
}

/* If the names disagree about the arguments, a linker has folded stubs that use none of them. */
static void merge_alias(struct known_function *function, const struct known_function *alias)
{
	if (function->kind != alias->kind)
		function->role = ROLE_NONE;
	function->role = MIN(function->role, alias->role);
	function->size = MAX(function->size, alias->size);
}

int known_functions_find(const struct elf_image *elf, struct known_functions *out)
{
	*out = (struct known_functions){ 0 };

	int rc = search_table(elf, symbol_tables_dynamic(elf), out)
			 ?: search_table(elf, symbol_tables_static(elf), out);
	size_t count = 0;

	vector_sort(&out->list, compare_addresses);
	vector_for_each(function, &out->list) {
		if (count && out->list.items[count - 1].elf_vaddr == function->elf_vaddr)
			merge_alias(&out->list.items[count - 1], function);
		else
			out->list.items[count++] = *function;
	}
	out->list.count = count;
	return rc;
}

void known_functions_done(struct known_functions *functions)
{
	vector_done(&functions->list);
}

const struct known_function *known_functions_at(const struct known_functions *functions,
						uint64_t elf_vaddr)
{
	struct known_function key = { .elf_vaddr = elf_vaddr };

	if (!functions->list.count)
		return NULL;
	return bsearch(&key, functions->list.items, functions->list.count, sizeof(key),
		       compare_addresses);
}

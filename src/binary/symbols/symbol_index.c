#include "binary/symbols/symbol_index.h"

#include <errno.h>

#include "binary/symbols/mini_debug.h"
#include "binary/symbols/symbol_tables.h"

#define MAX_TABLE_ENTRIES 8000000
#define MAX_SYMBOLS 2000000
#define ENTRIES_AT_ONCE 32768
#define SIZE_BITS 30
/* How far back a search goes, past labels and aliases, for a symbol that covers its address. */
#define MAX_LOOK_BACK 256
#define MAX_ALIASES 64

struct indexed_symbol {
	uint64_t start_vaddr;
	uint32_t name_offset;
	uint32_t size : SIZE_BITS;
	uint32_t is_local : 1;
	uint32_t is_dynamic : 1;
};

void symbol_index_init(struct symbol_index *index, struct elf_image *elf,
		       const struct elf_image *symtab_elf, struct arena *name_room)
{
	*index = (struct symbol_index){ .elf = elf,
					.symtab_elf = symtab_elf,
					.names = TABLE_OF(uint64_t, const char *),
					.name_room = name_room };
}

void symbol_index_done(struct symbol_index *index)
{
	vector_done(&index->symbols);
	table_done(&index->names);
	elf_image_done(&index->mini_debug);
	symbol_index_init(index, index->elf, index->symtab_elf, index->name_room);
}

size_t symbol_index_memory_bytes(const struct symbol_index *index)
{
	return index->symbols.capacity * sizeof(struct indexed_symbol) +
	       table_memory_bytes(&index->names) + elf_image_memory_bytes(&index->mini_debug);
}

static const struct elf_image *holder(const struct symbol_index *index, bool is_dynamic)
{
	if (is_dynamic)
		return index->elf;
	return index->mini_debug.file ? &index->mini_debug : index->symtab_elf;
}

static bool is_code(const struct elf_image *elf, const GElf_Sym *symbol)
{
	int type = GELF_ST_TYPE(symbol->st_info);

	if (symbol->st_shndx == SHN_UNDEF || !symbol->st_name || symbol->st_size >> SIZE_BITS)
		return false;
	if (type == STT_FUNC || type == STT_GNU_IFUNC)
		return true;
	return type == STT_NOTYPE && symbol->st_shndx < elf->sections.count &&
	       (elf->sections.items[symbol->st_shndx].header.sh_flags & SHF_EXECINSTR);
}

static void add_symbol(struct symbol_index *index, const GElf_Sym *symbol, bool is_dynamic)
{
	bool is_local = GELF_ST_BIND(symbol->st_info) == STB_LOCAL;

	if (is_local && !is_dynamic && GELF_ST_TYPE(symbol->st_info) == STT_FUNC)
		index->has_local_functions = true;
	vector_push(&index->symbols, (struct indexed_symbol){ .start_vaddr = symbol->st_value,
							      .name_offset = symbol->st_name,
							      .size = (uint32_t)symbol->st_size,
							      .is_local = is_local,
							      .is_dynamic = is_dynamic });
}

/* Returns whether all of the table went in. Only a part of it is in memory at any time. */
static bool add_table(struct symbol_index *index, struct file_range table, bool is_dynamic)
{
	const struct elf_image *elf = holder(index, is_dynamic);
	size_t entry_size = symbol_tables_entry_size(elf);
	uint64_t size = MIN(table.size / entry_size, MAX_TABLE_ENTRIES) * entry_size;

	index->elf->is_over_limits |= table.size / entry_size > MAX_TABLE_ENTRIES;
	for (uint64_t done = 0; done < size;) {
		uint64_t len = MIN(size - done, ENTRIES_AT_ONCE * entry_size);
		struct cursor entries = elf_image_read(elf, table, done, len);

		while (entries.left && index->symbols.count < MAX_SYMBOLS) {
			GElf_Sym symbol = symbol_tables_read_entry(elf, &entries);

			/* On 32-bit Arm, this bit says that a function is Thumb code. */
			if (elf->header.e_machine == EM_ARM)
				symbol.st_value &= ~(uint64_t)1;
			if (is_code(elf, &symbol))
				add_symbol(index, &symbol, is_dynamic);
		}
		done += len;
		foreign_file_discard(elf->file, table.offset, done);
		index->elf->is_over_limits |= entries.left > 0;
		if (entries.failed || entries.left)
			return false;
	}
	return size == table.size;
}

/* Among aliases the exported ones come last, where a search meets them first. */
static int compare_symbols(const void *a, const void *b)
{
	const struct indexed_symbol *left = a, *right = b;

	return COMPARE(left->start_vaddr, right->start_vaddr)
		       ?: COMPARE(right->is_local, left->is_local)
		       ?: COMPARE((bool)left->is_dynamic, (bool)right->is_dynamic)
		       ?: COMPARE(left->name_offset, right->name_offset);
}

/* Reading its name too would bring a second table of names into memory. */
static bool repeats_static(const struct symbol_index *index, const struct indexed_symbol *symbol,
			   const struct indexed_symbol *last_static)
{
	return symbol->is_dynamic && !index->mini_debug.file && !last_static->is_local &&
	       last_static->start_vaddr == symbol->start_vaddr && last_static->size == symbol->size;
}

/* Labels in a function name nothing, and on Arm can be more than a search looks back over. */
static void drop_needless(struct symbol_index *index)
{
	struct indexed_symbol last_static = { .is_local = true };
	uint64_t end_vaddr = 0;
	size_t kept = 0;

	vector_for_each(symbol, &index->symbols) {
		if ((!symbol->size && symbol->start_vaddr < end_vaddr) ||
		    repeats_static(index, symbol, &last_static))
			continue;
		if (!symbol->is_dynamic)
			last_static = *symbol;
		if (symbol->size)
			end_vaddr = symbol->start_vaddr + symbol->size;
		index->symbols.items[kept++] = *symbol;
	}
	index->symbols.count = index->symbols.capacity = kept;
	index->symbols.items = xreallocarray(index->symbols.items, kept, sizeof(last_static));
}

/* Sorting takes as much again. */
static size_t bytes_to_index(const struct symbol_index *index, uint64_t table_bytes)
{
	size_t entry_size = symbol_tables_entry_size(index->elf);

	return 2 * sizeof(struct indexed_symbol) * MIN(table_bytes / entry_size, MAX_SYMBOLS);
}

static void load(struct symbol_index *index)
{
	READ_SCOPE(reads);

	if (!symbol_tables_static(index->symtab_elf).entries.size &&
	    mini_debug_unpack(index->elf, &index->mini_debug) == -EFBIG)
		index->elf->is_over_limits = true;

	struct symbol_table dynamic = symbol_tables_dynamic(index->elf);
	struct symbol_table full = symbol_tables_static(holder(index, false));

	if (!foreign_file_may_derive(
		    bytes_to_index(index, full.entries.size + dynamic.entries.size))) {
		symbol_index_done(index);
		return;
	}
	index->dynamic_names = dynamic.names;
	index->static_names = full.names;
	if (!add_table(index, full.entries, false))
		index->has_local_functions = false;
	if (!reads.rc)
		add_table(index, dynamic.entries, true);
	if (reads.rc) {
		symbol_index_done(index);
		return;
	}
	vector_sort(&index->symbols, compare_symbols);
	drop_needless(index);
	index->loaded = true;
}

static struct file_range names_of(const struct symbol_index *index, bool is_dynamic)
{
	return is_dynamic ? index->dynamic_names : index->static_names;
}

static const char *read_name(struct symbol_index *index, const struct indexed_symbol *symbol)
{
	uint64_t place = (uint64_t)symbol->name_offset << 1 | symbol->is_dynamic;
	const char **known = table_find(&index->names, &place);

	if (known)
		return *known;

	const char *name =
		symbol_tables_read_name(holder(index, symbol->is_dynamic),
					names_of(index, symbol->is_dynamic), symbol->name_offset);
	size_t size = strlen(name) + 1;

	index->has_read_names[symbol->is_dynamic] = true;
	if (!name[0] || !foreign_file_may_derive(size))
		return "";
	name = memcpy(arena_alloc(index->name_room, size), name, size);
	return *(const char **)table_insert(&index->names, &place, NULL) = name;
}

void symbol_index_trim(struct symbol_index *index, uint64_t least_bytes)
{
	for (int is_dynamic = 0; is_dynamic <= 1; is_dynamic++) {
		if (!index->has_read_names[is_dynamic])
			continue;

		struct file_range names = names_of(index, is_dynamic);
		if (names.size < least_bytes)
			continue;
		foreign_file_empty(holder(index, is_dynamic)->file, names.offset, names.size);
		index->has_read_names[is_dynamic] = false;
	}
}

void symbol_index_forget_names(struct symbol_index *index)
{
	table_done(&index->names);
	arena_done(index->name_room);
}

/* Where data or an instruction set begins on Arm: $d, $x, $a or $t, perhaps with a number. */
static bool is_arm_mark(const char *name)
{
	return name[0] == '$' && name[1] && strchr("dxat", name[1]) && (!name[2] || name[2] == '.');
}

/* The assembler's own labels name nothing. */
static bool is_meaningful(const char *name)
{
	return *name && strncmp(name, ".L", 2) != 0 && !is_arm_mark(name);
}

/* glibc calls its own functions by such aliases. */
static bool is_internal(const char *name)
{
	return strncmp(name, "__GI_", 5) == 0;
}

/* Negative if a is more likely the name that a programmer wrote. */
static int compare_names(const char *a, const char *b)
{
	return COMPARE(is_internal(a), is_internal(b)) ?: COMPARE(strspn(a, "_"), strspn(b, "_"))
		       ?: COMPARE(strcspn(a, "@"), strcspn(b, "@")) ?: strcmp(a, b);
}

static bool covers(const struct indexed_symbol *symbol, uint64_t elf_vaddr)
{
	return elf_vaddr - symbol->start_vaddr < symbol->size;
}

/* Chooses among the symbol at `last` and the aliases before it that say as much of elf_vaddr. */
static struct elf_symbol choose_alias(struct symbol_index *index, size_t last, uint64_t elf_vaddr)
{
	const struct indexed_symbol *symbols = index->symbols.items;
	struct elf_symbol best = { .start_vaddr = symbols[last].start_vaddr,
				   .is_sized = symbols[last].size != 0,
				   .next_is_known = index->has_local_functions };
	bool best_is_local = true;

	for (size_t back = 0; back <= last && back < MAX_ALIASES; back++) {
		const struct indexed_symbol *alias = &symbols[last - back];

		if (alias->start_vaddr != best.start_vaddr || (alias->is_local && !best_is_local))
			break;
		if (best.is_sized && !covers(alias, elf_vaddr))
			continue;

		const char *name = read_name(index, alias);
		if (is_meaningful(name) && (!best.name || compare_names(name, best.name) < 0)) {
			best.name = name;
			best_is_local = alias->is_local;
		}
	}
	return best;
}

struct elf_symbol symbol_index_find(struct symbol_index *index, uint64_t elf_vaddr)
{
	if (!index->loaded)
		load(index);

	const struct indexed_symbol *symbols = index->symbols.items;
	size_t low = 0, high = index->symbols.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (symbols[middle].start_vaddr <= elf_vaddr)
			low = middle + 1;
		else
			high = middle;
	}

	bool has_ended = false;
	for (size_t back = 1; back <= low && back <= MAX_LOOK_BACK; back++) {
		const struct indexed_symbol *symbol = &symbols[low - back];

		if (covers(symbol, elf_vaddr))
			return choose_alias(index, low - back, elf_vaddr);
		/* A label at the start of a function, or inside it, ends with that function. */
		has_ended |= covers(symbol, symbols[low - 1].start_vaddr);
	}
	return low && !has_ended ? choose_alias(index, low - 1, elf_vaddr)
				 : (struct elf_symbol){ 0 };
}

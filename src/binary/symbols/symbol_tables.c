#include "binary/symbols/symbol_tables.h"

#define MAX_HASH_BUCKETS 1000000
#define MAX_HASH_CHAIN 4096
#define MAX_SEARCHED_SYMBOLS 500000
#define MAX_NAME_BYTES (16 * KIB)

size_t symbol_tables_entry_size(const struct elf_image *elf)
{
	return elf->word_size == 8 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

GElf_Sym symbol_tables_read_entry(const struct elf_image *elf, struct cursor *entries)
{
	if (elf->word_size == 8) {
		Elf64_Sym wide;

		cursor_copy(entries, &wide, sizeof(wide));
		return wide;
	}

	Elf32_Sym narrow;
	cursor_copy(entries, &narrow, sizeof(narrow));
	return (GElf_Sym){ .st_name = narrow.st_name,
			   .st_info = narrow.st_info,
			   .st_shndx = narrow.st_shndx,
			   .st_value = narrow.st_value,
			   .st_size = narrow.st_size };
}

const char *symbol_tables_read_name(const struct elf_image *elf, struct file_range names,
				    uint32_t offset)
{
	for (size_t len = 256; len <= MAX_NAME_BYTES; len *= 8) {
		struct cursor bytes =
			elf_image_read(elf, names, offset, MIN(len, names.size - offset));

		if (bytes.failed)
			break;

		const char *name = cursor_string(&bytes);
		if (!bytes.failed)
			return name;
	}
	return "";
}

static struct symbol_table find_by_section(const struct elf_image *elf, uint32_t type)
{
	vector_for_each(section, &elf->sections) {
		const GElf_Shdr *entries = &section->header;

		if (entries->sh_type != type || entries->sh_link >= elf->sections.count)
			continue;

		const GElf_Shdr *names = &elf->sections.items[entries->sh_link].header;
		return (struct symbol_table){ { entries->sh_offset, entries->sh_size },
					      { names->sh_offset, names->sh_size } };
	}
	return (struct symbol_table){ 0 };
}

struct symbol_table symbol_tables_static(const struct elf_image *elf)
{
	return find_by_section(elf, SHT_SYMTAB);
}

static struct file_range dynamic_range(const struct elf_image *elf, uint64_t tag)
{
	uint64_t elf_vaddr = elf_image_dynamic(elf, tag);

	return elf_vaddr ? elf_image_range_from(elf, elf_vaddr) : (struct file_range){ 0 };
}

/* The table states no count, but the last symbol ends the chain of the highest bucket. */
static uint64_t count_by_gnu_hash(const struct elf_image *elf, struct file_range hash)
{
	struct cursor header = elf_image_read(elf, hash, 0, 16);
	uint64_t bucket_count = cursor_u32(&header);
	uint64_t first_hashed = cursor_u32(&header);
	uint64_t buckets_offset = 16 + (uint64_t)cursor_u32(&header) * elf->word_size;

	if (bucket_count > MAX_HASH_BUCKETS)
		return 0;

	struct cursor buckets = elf_image_read(elf, hash, buckets_offset, bucket_count * 4);
	uint64_t last = 0;
	while (buckets.left) {
		uint64_t chain_start = cursor_u32(&buckets);

		last = MAX(last, chain_start);
	}
	if (!last || last < first_hashed)
		return 0;

	uint64_t chains_offset = buckets_offset + bucket_count * 4;
	for (uint64_t end = last + MAX_HASH_CHAIN; last < end; last++) {
		struct cursor link =
			elf_image_read(elf, hash, chains_offset + (last - first_hashed) * 4, 4);

		if ((cursor_u32(&link) & 1) || link.failed)
			break;
	}
	return last + 1;
}

struct symbol_table symbol_tables_dynamic(const struct elf_image *elf)
{
	if (elf->sections.count)
		return find_by_section(elf, SHT_DYNSYM);

	struct cursor chain_count = elf_image_read(elf, dynamic_range(elf, DT_HASH), 4, 4);
	uint64_t count =
		cursor_u32(&chain_count) ?: count_by_gnu_hash(elf, dynamic_range(elf, DT_GNU_HASH));
	struct symbol_table table = { dynamic_range(elf, DT_SYMTAB),
				      dynamic_range(elf, DT_STRTAB) };

	table.entries.size = MIN(table.entries.size, count * symbol_tables_entry_size(elf));
	return table;
}

static bool defines(const struct elf_image *elf, struct symbol_table table, const GElf_Sym *symbol,
		    const char *name)
{
	return symbol->st_shndx != SHN_UNDEF &&
	       strcmp(symbol_tables_read_name(elf, table.names, symbol->st_name), name) == 0;
}

static GElf_Sym entry_at(const struct elf_image *elf, struct symbol_table table, uint64_t index)
{
	size_t size = symbol_tables_entry_size(elf);
	struct cursor entry = elf_image_read(elf, table.entries, index * size, size);

	return symbol_tables_read_entry(elf, &entry);
}

static GElf_Sym find_by_search(const struct elf_image *elf, struct symbol_table table,
			       const char *name, struct size_range sizes)
{
	uint64_t count = table.entries.size / symbol_tables_entry_size(elf);
	READ_SCOPE(reads);

	for (uint64_t i = 0; i < MIN(count, MAX_SEARCHED_SYMBOLS); i++) {
		GElf_Sym symbol = entry_at(elf, table, i);

		if (symbol.st_size >= sizes.least && symbol.st_size <= sizes.most &&
		    defines(elf, table, &symbol, name))
			return symbol;
		if (reads.rc)
			break;
	}
	return (GElf_Sym){ 0 };
}

static uint32_t word_at(const struct elf_image *elf, struct file_range range, uint64_t offset)
{
	struct cursor word = elf_image_read(elf, range, offset, sizeof(uint32_t));

	return cursor_u32(&word);
}

static GElf_Sym find_by_gnu_hash(const struct elf_image *elf, struct file_range hash,
				 const char *name)
{
	uint64_t bucket_count = word_at(elf, hash, 0);
	uint64_t first_hashed = word_at(elf, hash, 4);
	uint64_t buckets_offset = 16 + (uint64_t)word_at(elf, hash, 8) * elf->word_size;
	uint64_t chains_offset = buckets_offset + bucket_count * 4;
	uint32_t wanted = (uint32_t)elf_gnu_hash(name);
	uint64_t index =
		bucket_count ? word_at(elf, hash, buckets_offset + wanted % bucket_count * 4) : 0;

	if (!index || index < first_hashed)
		return (GElf_Sym){ 0 };
	for (uint64_t end = index + MAX_HASH_CHAIN; index < end; index++) {
		/* A symbol's hash, whose lowest bit instead marks the end of the chain. */
		uint32_t link = word_at(elf, hash, chains_offset + (index - first_hashed) * 4);

		if ((link | 1) == (wanted | 1)) {
			struct symbol_table table = { dynamic_range(elf, DT_SYMTAB),
						      dynamic_range(elf, DT_STRTAB) };
			GElf_Sym symbol = entry_at(elf, table, index);

			if (defines(elf, table, &symbol, name))
				return symbol;
		}
		if (!link || (link & 1))
			break;
	}
	return (GElf_Sym){ 0 };
}

GElf_Sym symbol_tables_find_export(const struct elf_image *elf, const char *name)
{
	struct file_range hash = dynamic_range(elf, DT_GNU_HASH);

	return hash.size ? find_by_gnu_hash(elf, hash, name)
			 : find_by_search(elf, symbol_tables_dynamic(elf), name,
					  (struct size_range){ 0, UINT64_MAX });
}

GElf_Sym symbol_tables_find_any(const struct elf_image *elf, const char *name,
				struct size_range sizes)
{
	GElf_Sym symbol = symbol_tables_find_export(elf, name);
	struct symbol_table table = symbol_tables_static(elf);

	if (symbol.st_value || !table.entries.size)
		return symbol;
	symbol = find_by_search(elf, table, name, sizes);
	foreign_file_discard(elf->file, table.entries.offset, table.entries.size);
	return symbol;
}

struct cursor symbol_tables_export_bytes(const struct elf_image *elf, const char *name,
					 uint64_t offset, uint64_t len)
{
	uint64_t elf_vaddr = symbol_tables_find_export(elf, name).st_value;

	if (!elf_vaddr)
		return (struct cursor){ .failed = true };
	return elf_image_read(elf, elf_image_range_from(elf, elf_vaddr), offset, len);
}

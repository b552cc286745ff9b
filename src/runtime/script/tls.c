#include "runtime/script/tls.h"

#include "binary/symbols/symbol_tables.h"

#define MAX_RELOCATIONS 32768
#define MAX_LIBRARIES 64
#define ARM64_CONTROL_BLOCK_BYTES 16

/* 0 if it is of no use. */
static enum script_tls_kind kind_of(unsigned int machine, uint32_t type)
{
	bool is_arm = machine == EM_AARCH64;

	if (type == (is_arm ? R_AARCH64_TLS_DTPMOD : R_X86_64_DTPMOD64))
		return SCRIPT_TLS_MODULE;
	if (type == (is_arm ? R_AARCH64_TLS_TPREL : R_X86_64_TPOFF64))
		return SCRIPT_TLS_OFFSET;
	return type == (is_arm ? R_AARCH64_TLSDESC : R_X86_64_TLSDESC) ? SCRIPT_TLS_DESCRIPTOR : 0;
}

static GElf_Sym symbol_at(const struct elf_image *elf, uint64_t index)
{
	size_t size = symbol_tables_entry_size(elf);
	struct cursor entry =
		elf_image_read(elf, symbol_tables_dynamic(elf).entries, index * size, size);

	return symbol_tables_read_entry(elf, &entry);
}

/* One without a symbol is about the file's own block. So is one of an export, unless overridden. */
static bool find_relocation(const struct elf_image *elf, uint64_t table_tag, uint64_t size_tag,
			    uint64_t first, bool of_export, struct script_tls *out)
{
	struct file_range table = elf_image_range_from(elf, elf_image_dynamic(elf, table_tag));
	uint64_t count = elf_image_dynamic(elf, size_tag) / sizeof(Elf64_Rela);

	for (uint64_t i = first; i < count && i - first < MAX_RELOCATIONS; i++) {
		Elf64_Rela entry;
		struct cursor bytes = elf_image_read(elf, table, i * sizeof(entry), sizeof(entry));

		cursor_copy(&bytes, &entry, sizeof(entry));
		if (bytes.failed)
			break;
		out->kind = kind_of(elf->header.e_machine, ELF64_R_TYPE(entry.r_info));
		out->slot_vaddr = entry.r_offset;
		out->offset = (int64_t)(0 - (uint64_t)entry.r_addend);
		if (out->kind && !ELF64_R_SYM(entry.r_info))
			return true;
		if (!out->kind || !of_export)
			continue;

		GElf_Sym symbol = symbol_at(elf, ELF64_R_SYM(entry.r_info));
		out->offset = (int64_t)((uint64_t)out->offset - symbol.st_value);
		if (symbol.st_shndx != SHN_UNDEF)
			return true;
	}
	return false;
}

static bool find_in_tables(const struct elf_image *elf, bool of_export, struct script_tls *out)
{
	return find_relocation(elf, DT_RELA, DT_RELASZ, elf_image_dynamic(elf, DT_RELACOUNT),
			       of_export, out) ||
	       find_relocation(elf, DT_JMPREL, DT_PLTRELSZ, 0, of_export, out);
}

static bool needs_glibc(const struct elf_image *elf)
{
	const GElf_Phdr *segment = elf_image_segment(elf, PT_DYNAMIC);
	struct file_range names = symbol_tables_dynamic(elf).names;

	for (size_t i = 0; segment && i < MAX_LIBRARIES; i++) {
		struct cursor entry = elf_image_read(
			elf, (struct file_range){ segment->p_offset, segment->p_filesz },
			i * sizeof(Elf64_Dyn), sizeof(Elf64_Dyn));
		uint64_t tag = cursor_u64(&entry);

		if (tag == DT_NEEDED &&
		    strcmp(symbol_tables_read_name(elf, names, cursor_u32(&entry)), "libc.so.6") ==
			    0)
			return true;
	}
	return false;
}

bool script_tls_of(const struct elf_image *elf, bool is_library, struct script_tls *out)
{
	const GElf_Phdr *block = NULL;

	/* It need not have bytes in the file. */
	vector_for_each(segment, &elf->segments) {
		if (segment->p_type == PT_TLS)
			block = segment;
	}
	if (!block || block->p_memsz > INT32_MAX || block->p_align > INT32_MAX)
		return false;

	uint64_t alignment = block->p_align ?: 1;
	*out = (struct script_tls){ .bytes = (uint32_t)block->p_memsz };
	if (!is_library) {
		out->offset = elf->header.e_machine == EM_AARCH64
				      ? (int64_t)roundup(ARM64_CONTROL_BLOCK_BYTES, alignment)
				      : -(int64_t)roundup(block->p_memsz, alignment);
		return true;
	}
	out->is_musl = !needs_glibc(elf);
	return find_in_tables(elf, false, out) || find_in_tables(elf, true, out);
}

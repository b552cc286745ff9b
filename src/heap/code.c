#include "heap/code.h"

#include "binary/symbols/symbol_tables.h"

#define MAX_INSTRUCTIONS 500000 /* jemalloc, the largest, takes a tenth of that */
#define MAX_RELOCATIONS 200000
#define MAX_STUB_BYTES 20

void allocator_code_init(struct allocator_code *code, const struct elf_image *elf,
			 const struct known_functions *functions)
{
	*code = (struct allocator_code){ .elf = elf,
					 .functions = functions,
					 .is_arm64 = elf->header.e_machine == EM_AARCH64,
					 .instructions_left = MAX_INSTRUCTIONS,
					 .slots = TABLE_OF(uint64_t, uint32_t) };
	cfi_table_init(&code->eh_frame, elf, false);
}

void allocator_code_done(struct allocator_code *code)
{
	cfi_table_done(&code->eh_frame);
	table_done(&code->slots);
}

static struct cursor read_code(const struct elf_image *elf, uint64_t elf_vaddr, uint64_t max_len)
{
	struct file_range range = elf_image_range_from(elf, elf_vaddr);

	/* Constants often share the segment. */
	if (!elf_image_code_segment(elf, elf_vaddr) ||
	    (elf->sections.count && !elf_image_code_section(elf, elf_vaddr)))
		return (struct cursor){ .failed = true };
	return elf_image_read(elf, range, 0, MIN(max_len, range.size));
}

bool allocator_code_decode(struct allocator_code *code, uint64_t elf_vaddr, struct instruction *out)
{
	if (!code->instructions_left)
		return false;
	code->instructions_left--;
	return instruction_decode(read_code(code->elf, elf_vaddr, X86_MAX_INSTRUCTION_BYTES),
				  elf_vaddr, code->is_arm64, out);
}

struct code_range allocator_code_range(struct allocator_code *code, uint64_t elf_vaddr)
{
	struct fde fde;

	if (cfi_table_find_nearest(&code->eh_frame, elf_vaddr, &fde) < 0 ||
	    elf_vaddr - fde.start_vaddr >= fde.size)
		return (struct code_range){ 0 };
	return (struct code_range){ fde.start_vaddr, fde.size };
}

static bool fills_slot(const struct allocator_code *code, uint32_t type)
{
	if (code->is_arm64)
		return type == R_AARCH64_JUMP_SLOT || type == R_AARCH64_GLOB_DAT ||
		       type == R_AARCH64_IRELATIVE;
	return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT ||
	       type == R_X86_64_IRELATIVE;
}

static void read_slots(struct allocator_code *code, uint64_t tag, uint64_t size_tag, uint64_t first)
{
	const struct elf_image *elf = code->elf;
	struct file_range range = elf_image_range_from(elf, elf_image_dynamic(elf, tag));
	uint64_t count = elf_image_dynamic(elf, size_tag) / sizeof(Elf64_Rela);

	for (uint64_t i = first; i < count && i - first < MAX_RELOCATIONS; i++) {
		struct cursor entry =
			elf_image_read(elf, range, i * sizeof(Elf64_Rela), sizeof(Elf64_Rela));
		uint64_t slot_vaddr = cursor_u64(&entry);
		uint32_t type = cursor_u32(&entry);

		if (entry.failed)
			return;
		if (fills_slot(code, type))
			*(uint32_t *)table_insert(&code->slots, &slot_vaddr, NULL) =
				cursor_u32(&entry);
	}
}

static const uint32_t *find_slot(struct allocator_code *code, uint64_t slot_vaddr)
{
	if (!code->has_read_slots) {
		code->has_read_slots = true;
		read_slots(code, DT_JMPREL, DT_PLTRELSZ, 0);
		read_slots(code, DT_RELA, DT_RELASZ, elf_image_dynamic(code->elf, DT_RELACOUNT));
	}
	return table_find(&code->slots, &slot_vaddr);
}

static struct destination local_destination(const struct allocator_code *code, uint64_t elf_vaddr)
{
	const struct known_function *known = known_functions_at(code->functions, elf_vaddr);

	if (known)
		return (struct destination){ elf_vaddr, false, known->role, known->kind };

	/* glibc's calloc for arm64 goes straight to a memset that has no symbol. */
	bool is_memset = instruction_starts_memset(read_code(code->elf, elf_vaddr, MAX_STUB_BYTES),
						   code->is_arm64);
	return (struct destination){ .elf_vaddr = elf_vaddr,
				     .role = is_memset ? ROLE_MEMSET : ROLE_NONE };
}

static struct destination linked_destination(const struct allocator_code *code, uint32_t index)
{
	static const char glibc_prefix[] = "__libc_";
	const struct elf_image *elf = code->elf;
	struct symbol_table table = symbol_tables_dynamic(elf);
	struct cursor entry =
		elf_image_read(elf, table.entries, index * sizeof(Elf64_Sym), sizeof(Elf64_Sym));
	GElf_Sym symbol = symbol_tables_read_entry(elf, &entry);

	if (symbol.st_shndx != SHN_UNDEF && GELF_ST_TYPE(symbol.st_info) == STT_FUNC) {
		struct destination own = local_destination(code, symbol.st_value);

		own.is_linked = true;
		return own;
	}

	/* A library that replaces malloc reaches glibc's by this other name. */
	const char *name = symbol_tables_read_name(elf, table.names, symbol.st_name);
	if (strncmp(name, glibc_prefix, strlen(glibc_prefix)) == 0)
		name += strlen(glibc_prefix);

	struct name_meaning meaning = allocators_meaning_of(name);
	return (struct destination){ 0, true, meaning.role, meaning.kind };
}

struct destination allocator_code_destination(struct allocator_code *code,
					      const struct instruction *transfer)
{
	uint64_t target_vaddr = transfer->target_vaddr, slot_vaddr = transfer->slot_vaddr;

	if (target_vaddr && !known_functions_at(code->functions, target_vaddr))
		slot_vaddr =
			instruction_stub_slot(read_code(code->elf, target_vaddr, MAX_STUB_BYTES),
					      target_vaddr, code->is_arm64);
	if (!slot_vaddr)
		return local_destination(code, target_vaddr);

	const uint32_t *index = find_slot(code, slot_vaddr);
	if (index)
		return linked_destination(code, *index);

	/* A static program's stubs have no dynamic relocation. Nor has a pointer to a function. */
	return (struct destination){ .is_linked = target_vaddr != 0 &&
						  !elf_image_segment(code->elf, PT_DYNAMIC) };
}

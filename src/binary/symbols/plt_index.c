#include "binary/symbols/plt_index.h"

#include <stdio.h>

#include "binary/symbols/plt_machine.h"
#include "binary/symbols/symbol_tables.h"

#define MAX_RELOCATIONS 8000000
#define MAX_NAME_BYTES (4 * KIB)
#define MAX_SLOTS 500000
#define RELOCATIONS_AT_ONCE 32768

struct got_slot {
	uint64_t vaddr;
	uint64_t resolver_vaddr; /* of an IFUNC; 0 if the slot itself holds that */
	uint32_t symbol; /* in .dynsym; 0 for an IFUNC */
};

void plt_index_init(struct plt_index *index, struct elf_image *elf)
{
	*index = (struct plt_index){ .elf = elf };
}

void plt_index_done(struct plt_index *index)
{
	vector_done(&index->slots);
	plt_index_init(index, index->elf);
}

size_t plt_index_memory_bytes(const struct plt_index *index)
{
	return index->slots.capacity * sizeof(struct got_slot);
}

static const struct plt_machine *machine_of(const struct elf_image *elf)
{
	static const struct plt_machine *const machines[] = { &plt_x86_64, &plt_i386, &plt_arm64 };

	for (size_t i = 0; i < ARRAY_SIZE(machines); i++)
		if (machines[i]->elf_machine == elf->header.e_machine)
			return machines[i];
	return NULL;
}

static void add_relocations(struct plt_index *index, const struct plt_machine *machine,
			    struct file_range table, bool has_addends)
{
	struct elf_image *elf = index->elf;
	size_t word = elf->word_size;
	size_t entry_size = word * (has_addends ? 3 : 2);
	uint64_t size = MIN(table.size / entry_size, MAX_RELOCATIONS) * entry_size;

	for (uint64_t done = 0; done < size;) {
		uint64_t len = MIN(size - done, RELOCATIONS_AT_ONCE * entry_size);
		struct cursor entries = elf_image_read(elf, table, done, len);

		while (entries.left && index->slots.count < MAX_SLOTS) {
			struct got_slot slot = { .vaddr = cursor_uint(&entries, word) };
			uint64_t info = cursor_uint(&entries, word);
			uint64_t type = word == 8 ? ELF64_R_TYPE(info) : ELF32_R_TYPE(info);

			slot.symbol = (uint32_t)(word == 8 ? ELF64_R_SYM(info) : ELF32_R_SYM(info));
			slot.resolver_vaddr = has_addends ? cursor_uint(&entries, word) : 0;
			if (slot.symbol ? type == machine->jump_slot || type == machine->glob_dat
					: type == machine->irelative)
				vector_push(&index->slots, slot);
		}
		done += len;
		foreign_file_discard(elf->file, table.offset, done);
		if (entries.failed || entries.left)
			break;
	}
	elf->is_over_limits |=
		index->slots.count == MAX_SLOTS || table.size / entry_size > MAX_RELOCATIONS;
}

static int compare_slots(const void *a, const void *b)
{
	const struct got_slot *left = a, *right = b;

	return COMPARE(left->vaddr, right->vaddr);
}

static void load(struct plt_index *index, const struct plt_machine *machine)
{
	static const char *const names[] = { ".rela.plt", ".rela.iplt", ".rela.dyn",
					     ".rel.plt",  ".rel.iplt",	".rel.dyn" };
	const struct elf_image *elf = index->elf;
	READ_SCOPE(reads);

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		const GElf_Shdr *table = elf_image_section(elf, names[i]);

		if (table && (table->sh_type == SHT_RELA || table->sh_type == SHT_REL))
			add_relocations(index, machine,
					(struct file_range){ table->sh_offset, table->sh_size },
					table->sh_type == SHT_RELA);
	}
	/* Nothing then says where the PLT is, but only its stubs jump through these slots. */
	if (!elf->sections.count) {
		struct file_range table =
			elf_image_range_from(elf, elf_image_dynamic(elf, DT_JMPREL));
		uint64_t size = elf_image_dynamic(elf, DT_PLTRELSZ);

		table.size = MIN(table.size, size);
		add_relocations(index, machine, table,
				elf_image_dynamic(elf, DT_PLTREL) == DT_RELA);
	}
	vector_sort(&index->slots, compare_slots);
	index->loaded = true;
	if (reads.rc)
		plt_index_done(index);
}

/* Empty if it is unknown. */
static const char *target_of(const struct elf_image *elf, struct symbol_index *symbols,
			     const struct plt_stub *stub, const struct got_slot *slot)
{
	if (slot->symbol) {
		struct symbol_table table = symbol_tables_dynamic(elf);
		size_t entry_size = symbol_tables_entry_size(elf);
		struct cursor entry =
			elf_image_read(elf, table.entries, slot->symbol * entry_size, entry_size);
		uint32_t name_offset = symbol_tables_read_entry(elf, &entry).st_name;

		return name_offset ? symbol_tables_read_name(elf, table.names, name_offset) : "";
	}

	/* In a program at a fixed address, a linker may move the ifunc's symbol to its stub. */
	struct elf_symbol moved = symbol_index_find(symbols, stub->start_vaddr);
	if (moved.name && moved.is_sized && moved.start_vaddr == stub->start_vaddr)
		return moved.name;

	uint64_t resolver_vaddr = slot->resolver_vaddr;
	if (!resolver_vaddr) {
		struct cursor word = elf_image_read(elf, elf_image_range_from(elf, slot->vaddr), 0,
						    elf->word_size);

		resolver_vaddr = cursor_uint(&word, elf->word_size);
	}

	struct elf_symbol ifunc = symbol_index_find(symbols, resolver_vaddr);
	return ifunc.name && ifunc.start_vaddr == resolver_vaddr ? ifunc.name : "";
}

static bool name_stub(struct plt_index *index, struct symbol_index *symbols, uint64_t table_vaddr,
		      uint64_t elf_vaddr, struct binary_function *function)
{
	const struct plt_machine *machine = machine_of(index->elf);
	struct plt_stub stub;

	if (!machine || !machine->find_stub(index->elf, table_vaddr, elf_vaddr, &stub))
		return false;
	if (!index->loaded)
		load(index, machine);
	if (!index->slots.count)
		return false;

	const struct got_slot *slot =
		bsearch(&(struct got_slot){ .vaddr = stub.slot_vaddr }, index->slots.items,
			index->slots.count, sizeof(*slot), compare_slots);
	if (!slot)
		return false;

	static _Thread_local char name[MAX_NAME_BYTES + sizeof("@plt")];
	const char *target = target_of(index->elf, symbols, &stub, slot);

	snprintf(name, sizeof(name), "%.*s@plt", (int)MIN(strcspn(target, "@"), MAX_NAME_BYTES),
		 target);
	*function = (struct binary_function){ stub.start_vaddr, .name = *target ? name : NULL };
	return true;
}

bool plt_index_find(struct plt_index *index, struct symbol_index *symbols, uint64_t elf_vaddr,
		    struct binary_function *function)
{
	static const char *const names[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };

	if (!index->elf->sections.count)
		return name_stub(index, symbols, 0, elf_vaddr, function);

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		const GElf_Shdr *table = elf_image_section(index->elf, names[i]);

		if (!table || elf_vaddr - table->sh_addr >= table->sh_size)
			continue;
		if (!name_stub(index, symbols, table->sh_addr, elf_vaddr, function))
			*function = (struct binary_function){ .start_vaddr = table->sh_addr };
		return true;
	}
	return false;
}

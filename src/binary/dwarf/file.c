#include "binary/dwarf/file.h"

#include <errno.h>

#include "base/memory_budget.h"

/* Each piece is given back once it is copied, so that a section is never in memory twice. */
#define PIECE_BYTES (4 * MIB)
/* Zeros after each section end its last string, which libdw does not check. */
#define GUARD_BYTES 16
#define MAX_UNITS (128 * KIB)

#define X(id, name) name,
static const char *const section_names[] = { FOR_EACH_DWARF_SECTION(X) };
#undef X

struct image_head {
	Elf64_Ehdr header;
	Elf64_Shdr null_section, name_section, sections[DWARF_SECTION_COUNT];
	char names[1 + DWARF_SECTION_COUNT][24];
};

/* Room for a section at the end of the image, or NULL. */
static uint8_t *add_section(struct dwarf_file *file, enum dwarf_section id, uint64_t size)
{
	size_t offset = file->image_bytes;

	if (size > DWARF_FILE_MAX_BYTES || offset + size > DWARF_FILE_MAX_BYTES)
		return NULL;
	if (!memory_budget_allows(size + MIN(size, PIECE_BYTES))) {
		read_scope_fail(-ENOMEM);
		return NULL;
	}
	file->sections[id] = (struct file_range){ offset, size };
	file->image_bytes += size + GUARD_BYTES;
	file->image = xreallocarray(file->image, file->image_bytes, 1);
	memset(file->image + offset + size, 0, GUARD_BYTES);
	return file->image + offset;
}

static int copy_plain(struct dwarf_file *file, enum dwarf_section id, const struct elf_image *elf,
		      const GElf_Shdr *section)
{
	uint8_t *out = add_section(file, id, section->sh_size);

	if (!out)
		return -EFBIG;
	for (uint64_t at = 0; at < section->sh_size; at += PIECE_BYTES) {
		uint64_t len = MIN(PIECE_BYTES, section->sh_size - at);
		struct cursor piece = foreign_file_read(elf->file, section->sh_offset + at, len);

		if (piece.failed)
			return -EINVAL;
		cursor_copy(&piece, out + at, len);
		foreign_file_discard(elf->file, section->sh_offset + at, len);
	}
	return 0;
}

/* The last of that name, since gcc gives each unit of types a section of its own before it. */
static const GElf_Shdr *split_section(const struct elf_image *elf, enum dwarf_section id)
{
	char name[sizeof(elf->sections.items->name)];
	const GElf_Shdr *found = NULL;

	snprintf(name, sizeof(name), "%s%s", section_names[id], id == DWARF_CU_INDEX ? "" : ".dwo");
	vector_for_each(section, &elf->sections) {
		if (section->header.sh_type != SHT_NOBITS && strcmp(section->name, name) == 0)
			found = &section->header;
	}
	return found;
}

static int copy_section(struct dwarf_file *file, enum dwarf_section id, const struct elf_image *elf,
			const GElf_Shdr *section)
{
	if (!section)
		return 0;
	if (!(section->sh_flags & SHF_COMPRESSED))
		return copy_plain(file, id, elf, section);

	size_t size, room = DWARF_FILE_MAX_BYTES - MIN(file->image_bytes, DWARF_FILE_MAX_BYTES);

	if (elf_image_inflated_size(elf, section) > room)
		return -EFBIG;

	AUTO(free) void *inflated = elf_image_inflate(elf, section, room, &size);
	uint8_t *out = inflated ? add_section(file, id, size) : NULL;

	if (!out)
		return -EINVAL;
	memcpy(out, inflated, size);
	return 0;
}

/* Each unit gives its own address size, so one class of ELF serves for both. */
static void write_head(struct dwarf_file *file, uint16_t machine)
{
	struct image_head head = {
		.header = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
					 ELFDATA2LSB, EV_CURRENT },
			    .e_type = ET_DYN,
			    .e_machine = machine,
			    .e_version = EV_CURRENT,
			    .e_shoff = offsetof(struct image_head, null_section),
			    .e_ehsize = sizeof(Elf64_Ehdr),
			    .e_shentsize = sizeof(Elf64_Shdr),
			    .e_shnum = 2 + DWARF_SECTION_COUNT,
			    .e_shstrndx = 1 },
		.name_section = { .sh_type = SHT_STRTAB,
				  .sh_offset = offsetof(struct image_head, names),
				  .sh_size = sizeof(head.names) },
	};

	for (size_t id = 0; id < DWARF_SECTION_COUNT; id++) {
		/* Only newer releases of libdw would heed a package's index. */
		snprintf(head.names[1 + id], sizeof(head.names[0]), "%s",
			 id == DWARF_CU_INDEX ? "" : section_names[id]);
		head.sections[id] = (Elf64_Shdr){ .sh_name = (1 + id) * sizeof(head.names[0]),
						  .sh_type = SHT_PROGBITS,
						  .sh_offset = file->sections[id].offset,
						  .sh_size = file->sections[id].size };
	}
	memcpy(file->image, &head, sizeof(head));
}

/* By sections, since the segments of a separate debug file are empty. */
static void find_code(struct dwarf_file *file, const struct elf_image *elf)
{
	file->code_start_vaddr = UINT64_MAX;
	vector_for_each(section, &elf->sections) {
		const GElf_Shdr *header = &section->header;

		if (!(header->sh_flags & SHF_EXECINSTR))
			continue;
		file->code_start_vaddr = MIN(file->code_start_vaddr, header->sh_addr);
		file->code_end_vaddr = MAX(file->code_end_vaddr, header->sh_addr + header->sh_size);
	}
}

static int init(struct dwarf_file *file, const struct elf_image *elf, bool is_split)
{
	READ_SCOPE(reads);
	int rc = 0;

	*file = (struct dwarf_file){ .image = xmalloc(sizeof(struct image_head)),
				     .image_bytes = sizeof(struct image_head) };
	for (enum dwarf_section id = 0; id < DWARF_SECTION_COUNT && rc == 0; id++)
		rc = copy_section(file, id, elf,
				  is_split ? split_section(elf, id)
					   : elf_image_section(elf, section_names[id]));
	/* libdw refuses a file of nothing but strings, which is what dwz may leave as shared. */
	if (rc == 0 && !file->sections[DWARF_LINE].size)
		file->sections[DWARF_LINE] =
			(struct file_range){ offsetof(struct image_head, null_section), 1 };
	if (rc == 0) {
		write_head(file, elf->header.e_machine);
		find_code(file, elf);
		file->handle = elf_memory((char *)file->image, file->image_bytes);
	}
	if (file->handle)
		file->dwarf = dwarf_begin_elf(file->handle, DWARF_C_READ, NULL);
	if (file->dwarf)
		return 0;

	dwarf_file_done(file);
	if (reads.rc)
		return -EIO;
	return rc < 0 ? rc : -EINVAL;
}

int dwarf_file_init(struct dwarf_file *file, const struct elf_image *elf)
{
	return init(file, elf, false);
}

int dwarf_file_init_split(struct dwarf_file *file, const struct elf_image *elf)
{
	return init(file, elf, true);
}

void dwarf_file_done(struct dwarf_file *file)
{
	dwarf_end(file->dwarf);
	elf_end(file->handle);
	free(file->image);
	*file = (struct dwarf_file){ 0 };
}

struct cursor dwarf_file_section(const struct dwarf_file *file, enum dwarf_section section)
{
	struct file_range range = file->sections[section];

	return cursor_over(file->image + range.offset, range.size);
}

bool dwarf_file_has_code(const struct dwarf_file *file, uint64_t start_vaddr, uint64_t end_vaddr)
{
	return start_vaddr && start_vaddr >= file->code_start_vaddr && start_vaddr < end_vaddr &&
	       end_vaddr <= file->code_end_vaddr;
}

bool dwarf_file_has_too_many_units(const struct dwarf_file *file)
{
	Dwarf_Off offset = 0;

	for (size_t count = 0; count <= MAX_UNITS; count++)
		if (dwarf_nextcu(file->dwarf, offset, &offset, NULL, NULL, NULL, NULL) != 0)
			return false;
	return true;
}

const char *dwarf_die_string(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr(die, name, &attribute));
}

uint64_t dwarf_die_number(Dwarf_Die *die, unsigned int name, uint64_t fallback)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value;

	return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) == 0 ? value : fallback;
}

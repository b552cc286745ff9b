#include "binary/debug_files.h"

#include <errno.h>
#include <limits.h>
#include <zlib.h>

#include "base/hash.h"

#define MAX_LINK_BYTES (PATH_MAX + 2 * ELF_MAX_BUILD_ID_BYTES)
/* A checksum costs a read of the whole file, while samples wait. */
#define MAX_CHECKSUMMED_BYTES (512 * MIB)
#define CHECKSUM_STEP_BYTES MIB
#define CHECKSUM_SHARE_OF_WORK 8
#define KNOWN_CHECKSUMS 32

void debug_files_init(struct debug_files *files, struct elf_image *binary)
{
	*files = (struct debug_files){ .binary = binary };
}

void debug_files_done(struct debug_files *files)
{
	elf_image_done(&files->debug);
	elf_image_done(&files->alt);
	free(TAKE(files->link));
}

size_t debug_files_memory_bytes(const struct debug_files *files)
{
	return elf_image_memory_bytes(&files->debug) + elf_image_memory_bytes(&files->alt);
}

struct elf_image *debug_files_holder(struct debug_files *files, const char *section)
{
	return elf_image_section(&files->debug, section) ? &files->debug : files->binary;
}

static struct cursor read_link_section(const struct elf_image *elf, const char *name)
{
	const GElf_Shdr *section = elf_image_section(elf, name);

	if (!section || section->sh_size > MAX_LINK_BYTES || (section->sh_flags & SHF_COMPRESSED))
		return (struct cursor){ .failed = true };
	return foreign_file_read(elf->file, section->sh_offset, section->sh_size);
}

/* DWARF 5's form of the link. The files at both of its ends carry the same id. */
static struct cursor read_supplement_id(const struct elf_image *elf, bool is_supplement,
					const char **name)
{
	struct cursor bytes = read_link_section(elf, ".debug_sup");

	if (cursor_u16(&bytes) != 5 || cursor_u8(&bytes) != is_supplement)
		cursor_fail(&bytes);
	*name = cursor_string(&bytes);

	uint64_t len = cursor_uleb(&bytes);
	return cursor_take(&bytes, len);
}

static bool wish_for_debug(struct debug_files *files, bool for_source)
{
	struct cursor bytes = read_link_section(files->binary, ".gnu_debuglink");
	const char *name = cursor_string(&bytes);

	cursor_skip(&bytes, 3 - strlen(name) % 4);
	files->crc = cursor_u32(&bytes);
	if (*name && !bytes.failed)
		files->link = xstrdup(name);
	elf_build_id_text(elf_image_build_id(files->binary), files->id);
	return files->link ||
	       (files->id[0] && (for_source || !elf_image_section(files->binary, ".symtab")));
}

static bool wish_for_alt(struct debug_files *files, const struct elf_image *dwarf)
{
	struct cursor id = read_link_section(dwarf, ".gnu_debugaltlink");
	const char *name = cursor_string(&id);

	if (id.failed)
		id = read_supplement_id(dwarf, false, &name);
	if (*name)
		files->link = xstrdup(name);
	elf_build_id_text(id, files->id);
	return files->id[0];
}

bool debug_files_want(struct debug_files *files, bool for_source, struct debug_wish *wish)
{
	const struct elf_image *dwarf = debug_files_holder(files, ".debug_info");
	bool is_wanted;

	free(TAKE(files->link));
	files->id[0] = '\0';
	files->wants_alt = files->debug.file || elf_image_section(dwarf, ".debug_info");
	if (files->wants_alt)
		is_wanted = for_source && !files->alt.file && wish_for_alt(files, dwarf);
	else
		is_wanted = wish_for_debug(files, for_source);
	*wish = (struct debug_wish){ .build_id = files->id[0] ? files->id : NULL,
				     .link = files->link };
	return is_wanted;
}

static bool is_wanted_id(const struct debug_files *files, struct cursor id)
{
	char text[ELF_BUILD_ID_TEXT_BYTES];

	elf_build_id_text(id, text);
	return text[0] && strcmp(text, files->id) == 0;
}

static bool read_crc(struct foreign_file *file, uint32_t *crc)
{
	uint64_t size = foreign_file_size(file);

	*crc = 0;
	/* It may all be in vain, so it leaves most of the work for what is sure to give names. */
	if (size > foreign_file_work_left() / CHECKSUM_SHARE_OF_WORK)
		return false;
	for (uint64_t done = 0; done < size; done += CHECKSUM_STEP_BYTES) {
		struct cursor step =
			foreign_file_read(file, done, MIN(size - done, CHECKSUM_STEP_BYTES));

		if (step.failed)
			return false;
		*crc = (uint32_t)crc32(*crc, step.pos, (uInt)step.left);
		foreign_file_discard(file, done, step.left);
	}
	return true;
}

static bool has_wanted_crc(struct debug_files *files, struct foreign_file *file)
{
	/* Many programs may name one file, and each root that has it offers it again. */
	static _Thread_local struct {
		struct file_identity identity;
		uint32_t crc;
	} known[KNOWN_CHECKSUMS];
	const struct file_identity *identity = foreign_file_identity(file);
	size_t slot = hash_bytes(identity, sizeof(*identity)) % KNOWN_CHECKSUMS;
	uint32_t crc;

	if (identity->size > MAX_CHECKSUMMED_BYTES) {
		files->binary->is_over_limits = true;
		return false;
	}
	if (memcmp(&known[slot].identity, identity, sizeof(*identity)) == 0)
		return known[slot].crc == files->crc;
	if (!read_crc(file, &crc)) {
		files->is_undecided = true;
		return false;
	}
	known[slot].identity = *identity;
	known[slot].crc = crc;
	return crc == files->crc;
}

/* Some build systems give every build one id. Stripping keeps the code's place and size. */
static bool has_same_text(const struct elf_image *binary, const struct elf_image *debug)
{
	const GElf_Shdr *text = elf_image_section(binary, ".text");

	vector_for_each(section, &debug->sections) {
		const GElf_Shdr *other = &section->header;

		if (strcmp(section->name, ".text") != 0)
			continue;
		if (text)
			return text->sh_addr == other->sh_addr && text->sh_size == other->sh_size;
		return elf_image_code_segment(binary, other->sh_addr) &&
		       elf_image_code_segment(binary, other->sh_addr + other->sh_size - 1);
	}
	return !text;
}

/* The binary itself has the right id too, and a link may well lead to it or to a copy. */
static bool adds_something(const struct elf_image *binary, const struct elf_image *debug)
{
	static const char *const sections[] = { ".debug_info", ".debug_frame", ".symtab" };

	for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
		const GElf_Shdr *own = elf_image_section(binary, sections[i]);
		const GElf_Shdr *other = elf_image_section(debug, sections[i]);

		if (other && (!own || other->sh_size > own->sh_size))
			return true;
	}
	return false;
}

static bool is_debug_file(struct debug_files *files, const struct elf_image *candidate)
{
	if (!adds_something(files->binary, candidate) || !has_same_text(files->binary, candidate))
		return false;

	struct cursor id = elf_image_build_id(candidate);
	if (id.left && files->id[0])
		return is_wanted_id(files, id);
	return files->link && has_wanted_crc(files, candidate->file);
}

static bool is_alt_file(const struct debug_files *files, const struct elf_image *candidate)
{
	const char *name;

	return is_wanted_id(files, elf_image_build_id(candidate)) ||
	       is_wanted_id(files, read_supplement_id(candidate, true, &name));
}

int debug_files_offer(struct debug_files *files, struct foreign_file *file)
{
	struct elf_image *place = files->wants_alt ? &files->alt : &files->debug;

	if (place->file)
		return -ESRCH;
	READ_SCOPE(reads);
	files->is_undecided = false;
	if (elf_image_init(place, file) == 0 && place->word_size == files->binary->word_size &&
	    (files->wants_alt ? is_alt_file(files, place) : is_debug_file(files, place)))
		return 0;
	files->binary->is_over_limits |= place->is_over_limits;
	elf_image_done(place);
	return files->is_undecided || reads.rc ? -EAGAIN : -ESRCH;
}

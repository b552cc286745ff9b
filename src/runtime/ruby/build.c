#include "runtime/ruby/build.h"

#include <stdio.h>

#include "binary/symbols/symbol_tables.h"
#include "runtime/ruby/layout.h"
#include "runtime/script/tls.h"

#define MAX_DATA_BYTES MIB
/* The number of symbols that Ruby is built with. It grows by a few in each release. */
#define FEWEST_BUILT_IN_IDS 230
#define MOST_BUILT_IN_IDS 255

#define LAYOUT(...)                    \
	{                              \
		.version = __VA_ARGS__ \
	}

/* clang-format off */
static const struct ruby_layout layouts[] = {
	/* version, frame; lines; class's path, attached object; singleton, last operator */
	LAYOUT(31, 64, 120,   0,   0, 0x1000, 0xa9),
	LAYOUT(32, 64, 112,   0,   0, 0x1000, 0xa9),
	LAYOUT(33, 56, 112, 152, 128, 0x1000, 0xa9),
	LAYOUT(34, 56, 112, 152, 128, 0x2000, 0xaa),
	LAYOUT(40, 56, 112, 152, 136, 0x2000, 0xab),
};
/* clang-format on */

/* No release exports it. It starts out as the count of the built-in ones, and null pointers. */
static uint64_t find_symbols(const struct elf_image *elf)
{
	const GElf_Shdr *section = elf_image_section(elf, ".data");
	if (!section)
		return 0;

	struct cursor data = foreign_file_read(elf->file, section->sh_offset,
					       MIN(section->sh_size, MAX_DATA_BYTES));
	for (size_t at = 0; at < data.left; at += sizeof(uint64_t)) {
		struct cursor words = cursor_from(data, at);
		uint64_t count = cursor_u64(&words), table = cursor_u64(&words);

		if (count >= FEWEST_BUILT_IN_IDS && count <= MOST_BUILT_IN_IDS && !table &&
		    !cursor_u64(&words))
			return section->sh_addr + at;
	}
	return 0;
}

static const struct ruby_layout *layout_of(const char *version)
{
	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++) {
		char start[16];
		int len = snprintf(start, sizeof(start), "%u.%u.", layouts[i].version / 10,
				   layouts[i].version % 10);

		if (strncmp(version, start, (size_t)len) == 0)
			return &layouts[i];
	}
	return NULL;
}

bool ruby_probe(const struct elf_image *elf, const char *path, struct runtime_build *build)
{
	uint64_t version_bytes = symbol_tables_find_export(elf, "ruby_version").st_size;

	if (!version_bytes || !symbol_tables_find_export(elf, "rb_iseq_eval").st_value)
		return false;

	struct cursor version = symbol_tables_export_bytes(
		elf, "ruby_version", 0, MIN(version_bytes, RUNTIME_VERSION_SIZE));
	struct cursor level =
		symbol_tables_export_bytes(elf, "ruby_patchlevel", 0, sizeof(int32_t));
	snprintf(build->version, sizeof(build->version), "%s", cursor_string(&version));

	const struct ruby_layout *known = layout_of(build->version);
	struct ruby_layout layout = known ? *known : (struct ruby_layout){ 0 };

	layout.symbols_vaddr = find_symbols(elf);
	layout.object_vaddr = symbol_tables_find_export(elf, "rb_cObject").st_value;
	layout.vm_vaddr = symbol_tables_find_export(elf, "ruby_current_vm_ptr").st_value;
	if (!known)
		build->obstacle = "only 3.1 to 4.0 are known";
	else if ((int32_t)cursor_u32(&level) < 0)
		build->obstacle = "previews are not known";
	else if (elf->word_size != 8)
		build->obstacle = "32-bit builds are not known";
	else if (!script_tls_of(elf, script_place_of_interpreter(elf).is_library, &layout.tls))
		build->obstacle = "its thread-local variables cannot be found";
	memcpy(&build->layout, &layout, sizeof(layout));
	return true;
}

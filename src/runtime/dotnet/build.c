#include "runtime/dotnet/build.h"

#include <stdio.h>

#include "binary/symbols/symbol_tables.h"
#include "runtime/dotnet/layout.h"

#define VERSION_MARK "@(#)Version "
#define MAX_SEARCHED_BYTES (4 * MIB)

/* clang-format off */
static const struct dotnet_layout layouts[] = {
	/*    to the image   emitted  precompiled     name */
	{ 8,  272, 8, 120,   1688,    1152, 432, 16,  24, 0, 0 },
	{ 9,  280, 8, 120,   1120,     984, 432, 16,  32, 0, 0 },
	{ 10, 216, 8, 128,    840,     704, 360, 16,  32, 0, 0 },
};
/* clang-format on */

/* "8.0.1525.16413" is 8.0.15, as built in 2025. Empty if there is none. */
static const char *find_file_version(const struct elf_image *elf)
{
	const GElf_Shdr *section = elf_image_section(elf, ".data");
	if (!section)
		return "";

	struct cursor data = foreign_file_read(elf->file, section->sh_offset,
					       MIN(section->sh_size, MAX_SEARCHED_BYTES));
	const uint8_t *mark =
		data.left ? memmem(data.pos, data.left, VERSION_MARK, strlen(VERSION_MARK)) : NULL;
	if (!mark)
		return "";
	cursor_skip(&data, (size_t)(mark - data.pos) + strlen(VERSION_MARK));
	return cursor_string(&data);
}

/* Returns the major version, or 0. */
static unsigned int read_version(const struct elf_image *elf, char version[RUNTIME_VERSION_SIZE])
{
	const char *text = find_file_version(elf);
	uint16_t parts[3];

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		char *rest;
		unsigned long part = strtoul(text, &rest, 10);

		if (*rest != '.' || part > UINT16_MAX)
			return 0;
		parts[i] = (uint16_t)part;
		text = rest + 1;
	}
	snprintf(version, RUNTIME_VERSION_SIZE, "%u.%u.%u", parts[0], parts[1], parts[2] / 100U);
	return parts[0];
}

bool dotnet_probe(const struct elf_image *elf, const char *path, struct runtime_build *build)
{
	uint64_t table_vaddr = symbol_tables_find_export(elf, "g_dacTable").st_value;
	if (!table_vaddr)
		return false;

	unsigned int version = read_version(elf, build->version);
	struct dotnet_layout layout = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++) {
		if (layouts[i].version == version)
			layout = layouts[i];
	}
	layout.table_vaddr = table_vaddr;
	layout.descriptor_vaddr =
		symbol_tables_find_export(elf, "DotNetRuntimeContractDescriptor").st_value;
	if (!layout.version)
		build->obstacle =
			"only 8 to 10 are known; for names, start it with DOTNET_PerfMapEnabled=1";
	else if (elf->header.e_machine != EM_X86_64)
		build->obstacle =
			"only x86-64 is known; for names, start it with DOTNET_PerfMapEnabled=1";
	memcpy(&build->layout, &layout, sizeof(layout));
	return true;
}

#include "runtime/php/build.h"

#include <stdio.h>

#include "binary/symbols/symbol_tables.h"

#define VERSION_MARK "X-Powered-By: PHP/"
#define WINDOW_BYTES (256 * KIB)
#define MAX_SEARCHED_BYTES (10 * MIB)

static const struct php_layout layouts[] = {
	/* version, frame; opline count, oplines, file; a generator's frame and parent */
	{ 0, 704, 488, 60, 64, 136, 64, 160 },	{ 0, 800, 488, 68, 72, 144, 56, 152 },
	{ 0, 801, 488, 68, 72, 144, 56, 152 },	{ 0, 802, 488, 80, 88, 152, 56, 152 },
	{ 0, 803, 488, 76, 80, 144, 56, 152 },	{ 0, 804, 488, 96, 104, 168, 56, 152 },
	{ 0, 805, 512, 96, 104, 168, 56, 152 },
};

const struct php_layout *php_layout_of(unsigned int version)
{
	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++) {
		if (layouts[i].version == version)
			return &layouts[i];
	}
	return NULL;
}

static bool find_version(struct cursor window, char version[RUNTIME_VERSION_SIZE])
{
	const uint8_t *mark =
		window.left ? memmem(window.pos, window.left, VERSION_MARK, strlen(VERSION_MARK))
			    : NULL;
	if (!mark)
		return false;

	struct cursor rest =
		cursor_from(window, (size_t)(mark - window.pos) + strlen(VERSION_MARK));
	snprintf(version, RUNTIME_VERSION_SIZE, "%s", cursor_string(&rest));
	return version[0];
}

/* From the end, since the extensions' large tables are linked before the engine. */
static void read_version(const struct elf_image *elf, char version[RUNTIME_VERSION_SIZE])
{
	const GElf_Shdr *section = elf_image_section(elf, ".rodata");
	uint64_t size = section ? section->sh_size : 0;

	for (uint64_t done = 0; done < MIN(size, MAX_SEARCHED_BYTES); done += WINDOW_BYTES) {
		uint64_t start = size - MIN(size, done + WINDOW_BYTES);
		uint64_t len = MIN(size - start, WINDOW_BYTES + KIB);

		if (find_version(foreign_file_read(elf->file, section->sh_offset + start, len),
				 version))
			return;
	}
}

bool php_probe(const struct elf_image *elf, const char *path, struct runtime_build *build)
{
	if (!symbol_tables_find_export(elf, "execute_ex").st_value ||
	    !symbol_tables_find_export(elf, "zend_vm_kind").st_value)
		return false;
	read_version(elf, build->version);

	char *rest;
	unsigned long major = strtoul(build->version, &rest, 10);
	unsigned long minor = *rest == '.' ? strtoul(rest + 1, NULL, 10) : 0;
	const struct php_layout *known =
		major < 100 && minor < 100 ? php_layout_of((unsigned int)(100 * major + minor))
					   : NULL;
	struct php_layout layout = known ? *known : (struct php_layout){ 0 };

	layout.globals_vaddr = symbol_tables_find_export(elf, "executor_globals").st_value;
	if (!known)
		build->obstacle = "only 7.4 to 8.5 are known";
	else if (elf->word_size != 8)
		build->obstacle = "32-bit builds are not known";
	else if (!layout.globals_vaddr)
		build->obstacle = "thread-safe builds are not known";
	memcpy(&build->layout, &layout, sizeof(layout));
	return true;
}

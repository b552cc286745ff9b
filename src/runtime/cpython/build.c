#include "runtime/cpython/build.h"

#include <ctype.h>
#include <stdio.h>

#include "binary/symbols/symbol_tables.h"
#include "runtime/cpython/layout.h"

#define TYPE_BASIC_SIZE_OFFSET 32
#define MAX_SEARCHED_BYTES (8 * MIB)

enum release_level {
	LEVEL_ALPHA = 0xa,
	LEVEL_BETA = 0xb,
	LEVEL_CANDIDATE = 0xc,
};

struct version {
	unsigned int major, minor;
	bool is_unfinished; /* its structures may still differ from the release's */
};

static uint64_t export_vaddr(const struct elf_image *elf, const char *name)
{
	return symbol_tables_find_export(elf, name).st_value;
}

bool python_build_is_in(const struct elf_image *elf)
{
	return export_vaddr(elf, "_PyEval_EvalFrameDefault") ||
	       export_vaddr(elf, "PyEval_EvalFrameEx");
}

static struct version decode_version(uint32_t hex, char text[PYTHON_VERSION_SIZE])
{
	unsigned int major = hex >> 24, minor = hex >> 16 & 0xff, level = hex >> 4 & 0xf;
	int len = snprintf(text, PYTHON_VERSION_SIZE, "%u.%u.%u", major, minor, hex >> 8 & 0xff);
	const char *suffix = level == LEVEL_ALPHA	? "a"
			     : level == LEVEL_BETA	? "b"
			     : level == LEVEL_CANDIDATE ? "rc"
							: NULL;

	if (suffix)
		snprintf(text + len, PYTHON_VERSION_SIZE - (size_t)len, "%s%u", suffix, hex & 0xf);
	return (struct version){ major, minor, level < LEVEL_CANDIDATE };
}

/* Before Py_Version: the newest of these that it exports. 3.0 stands for any up to 3.5. */
static struct version version_by_exports(const struct elf_image *elf)
{
	static const struct {
		const char *name;
		struct version since;
	} additions[] = {
		{ "Py_NewRef", { .major = 3, .minor = 10 } },
		{ "PyCMethod_New", { .major = 3, .minor = 9 } },
		{ "PyConfig_Clear", { .major = 3, .minor = 8 } },
		{ "PyContext_New", { .major = 3, .minor = 7 } },
		{ "_PyEval_EvalFrameDefault", { .major = 3, .minor = 6 } },
		{ "PyBytes_Type", { .major = 3 } },
		{ "PyCapsule_New", { .major = 2, .minor = 7 } },
	};

	for (size_t i = 0; i < ARRAY_SIZE(additions); i++) {
		if (export_vaddr(elf, additions[i].name))
			return additions[i].since;
	}
	return (struct version){ .major = 2 };
}

/* The string at start, if it is a number such as "3.9.23", "3.9.0rc1" or "3.9.2+"; else NULL. */
static const char *whole_version_at(struct cursor constants, const uint8_t *start, size_t known)
{
	struct cursor rest = cursor_over(
		start, MIN(PYTHON_VERSION_SIZE, (size_t)(constants.pos + constants.left - start)));
	const char *text = cursor_string(&rest);

	if (rest.failed || (start > constants.pos && (isdigit(start[-1]) || start[-1] == '.')))
		return NULL;
	text += known;
	return isdigit((unsigned char)*text) && !text[strspn(text, "0123456789abrc+")]
		       ? (const char *)start
		       : NULL;
}

/* Makes "3.9" into "3.9.23", unless the file's constants leave a doubt. */
static void complete_version(const struct elf_image *elf, char text[PYTHON_VERSION_SIZE])
{
	const GElf_Shdr *section = elf_image_section(elf, ".rodata");
	char prefix[PYTHON_VERSION_SIZE + 1];
	size_t len = (size_t)snprintf(prefix, sizeof(prefix), "%s.", text);
	const char *found = NULL;

	if (!section || section->sh_size > MAX_SEARCHED_BYTES)
		return;

	struct cursor constants =
		foreign_file_read(elf->file, section->sh_offset, section->sh_size);
	for (struct cursor rest = constants; rest.left;) {
		const uint8_t *start = memmem(rest.pos, rest.left, prefix, len);

		if (!start)
			break;

		const char *whole = whole_version_at(constants, start, len);
		if (whole && found && strcmp(whole, found) != 0)
			return;
		found = whole ?: found;
		cursor_skip(&rest, (size_t)(start - rest.pos) + len);
	}
	if (found)
		snprintf(text, PYTHON_VERSION_SIZE, "%s", found);
}

static struct version read_version(const struct elf_image *elf, char text[PYTHON_VERSION_SIZE])
{
	struct cursor exported = symbol_tables_export_bytes(elf, "Py_Version", 0, sizeof(uint32_t));

	if (!exported.failed)
		return decode_version(cursor_u32(&exported), text);

	struct version version = version_by_exports(elf);
	if (version.minor) {
		snprintf(text, PYTHON_VERSION_SIZE, "%u.%u", version.major, version.minor);
		complete_version(elf, text);
	} else {
		snprintf(text, PYTHON_VERSION_SIZE, "%u", version.major);
	}
	return version;
}

static bool read_abi(const struct elf_image *elf, unsigned int minor, struct python_abi *abi)
{
	bool is_known;

	if (minor >= PYTHON_FIRST_MINOR_WITH_DEBUG_OFFSETS) {
		is_known = python_layout_from_debug_offsets(
			minor,
			symbol_tables_export_bytes(elf, "_PyRuntime", 0,
						   PYTHON_DEBUG_OFFSETS_BYTES),
			abi);
	} else {
		struct cursor code_size = symbol_tables_export_bytes(
			elf, "PyCode_Type", TYPE_BASIC_SIZE_OFFSET, sizeof(uint64_t));

		is_known = python_layout_from_table(minor, cursor_u64(&code_size), abi);
	}
	abi->runtime_vaddr = export_vaddr(elf, "_PyRuntime");
	return is_known && abi->runtime_vaddr;
}

struct python_build python_build_of(const struct elf_image *elf)
{
	struct python_build build = { 0 };
	struct version version = read_version(elf, build.version);

	if (version.major != 3 || version.minor < PYTHON_OLDEST_MINOR ||
	    version.minor > PYTHON_NEWEST_MINOR)
		build.obstacle = "only 3.9 to 3.15 are known";
	else if (version.is_unfinished)
		build.obstacle = "alpha and beta releases are not known";
	else if (elf->word_size != 8)
		build.obstacle = "32-bit builds are not known";
	else if (!read_abi(elf, version.minor, &build.abi))
		build.obstacle = "this build's structures are not the usual ones";
	return build;
}

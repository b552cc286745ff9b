#include "runtime/beam/build.h"

#include <stdio.h>

#include "binary/symbols/symbol_tables.h"
#include "runtime/beam/variables.h"

/* The format of the banner: "Erlang/OTP 27%s [erts-15.2.7] ... [jit:ns%s]". */
#define BANNER_MARK "%s [erts-"
#define BANNER_START "Erlang/OTP "
#define BANNER_BYTES 256
#define MAX_PATH_BYTES 256
#define WINDOW_BYTES (256 * KIB)
#define MAX_SEARCHED_BYTES (16 * MIB)

/* The heap's offset is that of x86-64. arm64 keeps no frame pointer before it. */
static const struct beam_layout layouts[] = {
	{ .release = 25, .process_heap = 128, .module_functions = 96 },
	{ .release = 26, .process_heap = 128, .module_functions = 96 },
	{ .release = 27, .process_heap = 192, .module_functions = 136 },
	{ .release = 28, .process_heap = 192, .module_functions = 152, .has_binary_atoms = true },
	{ .release = 29, .process_heap = 192, .module_functions = 152, .has_binary_atoms = true },
};

/* Gives what follows its first words. */
static bool find_banner(struct cursor window, char banner[BANNER_BYTES])
{
	while (window.left) {
		const uint8_t *start =
			memmem(window.pos, window.left, BANNER_START, strlen(BANNER_START));
		if (!start)
			return false;
		cursor_skip(&window, (size_t)(start - window.pos) + strlen(BANNER_START));

		/* A search for the string's end could cross the window at each find. */
		snprintf(banner, BANNER_BYTES, "%.*s", (int)MIN(window.left, BANNER_BYTES - 1),
			 (const char *)window.pos);
		if (strstr(banner, BANNER_MARK))
			return true;
	}
	return false;
}

/* From the last segment, since it is mostly among the variables. */
static void read_banner(const struct elf_image *elf, char banner[BANNER_BYTES])
{
	uint64_t searched = 0;

	for (size_t i = elf->segments.count; i-- > 0;) {
		const GElf_Phdr *segment = &elf->segments.items[i];

		for (uint64_t at = 0; segment->p_type == PT_LOAD && at < segment->p_filesz &&
				      searched < MAX_SEARCHED_BYTES;
		     at += WINDOW_BYTES, searched += WINDOW_BYTES) {
			uint64_t len = MIN(segment->p_filesz - at, WINDOW_BYTES + BANNER_BYTES);

			if (find_banner(foreign_file_read(elf->file, segment->p_offset + at, len),
					banner))
				return;
		}
	}
	banner[0] = '\0';
}

static bool uses_musl(const struct elf_image *elf)
{
	const GElf_Phdr *loader = elf_image_segment(elf, PT_INTERP);
	struct cursor path = loader ? foreign_file_read(elf->file, loader->p_offset,
							MIN(loader->p_filesz, MAX_PATH_BYTES))
				    : cursor_over("", 1);

	return strstr(cursor_string(&path), "ld-musl");
}

static const char *find_obstacle(const struct elf_image *elf, const char *banner,
				 struct beam_layout *layout)
{
	bool is_arm = elf->header.e_machine == EM_AARCH64;

	if (!layout->release)
		return "only 25 to 29 are known";
	if (!strstr(banner, "[jit") || elf->word_size != 8)
		return "builds without the JIT are not known";
	if (uses_musl(elf))
		return "builds for musl are not known";
	if (!is_arm && !strstr(banner, "[jit:ns"))
		return "builds whose JIT does not use the native stack are not known";
	if (strstr(banner, "[debug-compiled]") || strstr(banner, "[lock-"))
		return "builds for debugging are not known";
	layout->process_heap -= is_arm ? 8 : 0;
	return beam_find_variables(elf, layout) ? NULL : "its table of modules could not be found";
}

bool beam_probe(const struct elf_image *elf, const char *path, struct runtime_build *build)
{
	char banner[BANNER_BYTES];

	if (!symbol_tables_find_export(elf, BEAM_ATOM_READER).st_value)
		return false;
	read_banner(elf, banner);

	unsigned long release = strtoul(banner, NULL, 10);
	struct beam_layout layout = { 0 };

	if (!release)
		return false;
	snprintf(build->version, sizeof(build->version), "%lu", release);
	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++) {
		if (layouts[i].release == release)
			layout = layouts[i];
	}
	build->obstacle = find_obstacle(elf, banner, &layout);
	memcpy(&build->layout, &layout, sizeof(layout));
	return true;
}

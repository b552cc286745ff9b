/* An ELF file's DWARF, asked about addresses all over its code. Short run: 2000 inputs. */
#include "../fuzz.h"
#include "binary/dwarf/source.h"

#define QUERIES 64

static void query(struct dwarf_source *source, const GElf_Shdr *text)
{
	struct source_frame frames[SOURCE_MAX_FRAMES];

	for (uint64_t i = 0; i < QUERIES; i++) {
		uint64_t elf_vaddr = text->sh_addr + text->sh_size / QUERIES * i;
		size_t count = dwarf_source_at(source, elf_vaddr, frames);

		FUZZ_CHECK(count <= SOURCE_MAX_FRAMES);
		while (count--) {
			fuzz_touch_string(frames[count].function);
			fuzz_touch_string(frames[count].file);
		}
	}
}

struct own_finder {
	struct split_finder finder;
	struct foreign_file *file;
};

/* An input is its own .dwo and .dwp file. */
static int offer_input(struct split_finder *finder, const struct split_wish *wish)
{
	return wish->offer(wish->context, CONTAINER_OF(finder, struct own_finder, finder)->file);
}

static void touch_name(struct split_finder *finder, const struct split_wish *wish, int rc)
{
	fuzz_touch_string(wish->name);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(foreign_file_release) struct foreign_file *file = foreign_file_from_memory(data, size);
	struct elf_image elf;

	if (elf_image_init(&elf, file) == 0) {
		const GElf_Shdr *text = elf_image_section(&elf, ".text");
		struct dwarf_source *source = dwarf_source_open(&elf, NULL);
		struct own_finder own = { { .search = offer_input, .missed = touch_name }, file };

		if (source && text) {
			dwarf_source_set_finder(source, &own.finder);
			query(source, text);
		}
		dwarf_source_free(source);
	}
	elf_image_done(&elf);
	return 0;
}

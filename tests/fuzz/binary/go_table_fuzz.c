/* An ELF file with Go's tables, and every query about them. */
#include "binary/go/table.h"
#include "heap/go/program.h"

#include "../fuzz.h"

#define ADDRESSES 48

static void query(struct go_table *table, uint64_t elf_vaddr)
{
	struct source_frame frames[SOURCE_MAX_FRAMES];
	struct binary_function function;
	struct go_frame frame;

	if (go_table_function_at(table, elf_vaddr, &function)) {
		FUZZ_CHECK(function.name && function.start_vaddr <= elf_vaddr);
		fuzz_touch_string(function.name);
	}
	if (go_table_frame_at(table, elf_vaddr, &frame))
		fuzz_touch_string(frame.name);

	size_t count = go_table_source_at(table, elf_vaddr, frames);
	FUZZ_CHECK(count <= SOURCE_MAX_FRAMES);
	for (size_t i = 0; i < count; i++) {
		fuzz_touch_string(frames[i].function);
		fuzz_touch_string(frames[i].file);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(foreign_file_release) struct foreign_file *file = foreign_file_from_memory(data, size);
	struct elf_image elf = { 0 };
	struct go_table *table = elf_image_init(&elf, file) == 0 ? go_table_open(&elf) : NULL;

	for (uint64_t i = 0; table && i < ADDRESSES; i++)
		query(table, elf.header.e_entry + 2 * i - 2);
	go_table_free(table);
	elf_image_done(&elf);

	AUTO(go_program_free) struct go_program *program = NULL;
	if (go_program_open(file, 0, 0, &program) == 0)
		FUZZ_CHECK(go_program_profiler(program)->heads.count <= GO_MAX_VARIABLES);
	return 0;
}

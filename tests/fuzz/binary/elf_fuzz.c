/* A whole ELF file, and every query about it. Short run: 3000 inputs. */
#include "binary/binary.h"

#include "../fuzz.h"

#define ADDRESSES 48

static void touch_code(struct cursor code)
{
	fuzz_touch(code.pos, code.left);
}

static void query(struct binary *binary, uint64_t elf_vaddr)
{
	struct source_frame frames[SOURCE_MAX_FRAMES];
	struct binary_function function = binary_function_at(binary, elf_vaddr);
	struct cfi_row row;

	FUZZ_CHECK(function.start_vaddr <= elf_vaddr);
	fuzz_touch_string(function.name);
	if (binary_cfi_at(binary, elf_vaddr, &row) == 0) {
		if (row.cfa.kind == CFI_IS_EXPRESSION)
			fuzz_touch(row.cfa.expression, row.cfa.expression_size);
		else
			FUZZ_CHECK(row.cfa.kind == CFI_IS_REGISTER);
	}

	size_t count = binary_source_at(binary, elf_vaddr, frames);
	FUZZ_CHECK(count <= SOURCE_MAX_FRAMES);
	for (size_t i = 0; i < count; i++) {
		fuzz_touch_string(frames[i].function);
		fuzz_touch_string(frames[i].file);
	}
	binary_is_code(binary, elf_vaddr);
	touch_code(binary_code_from(binary, elf_vaddr, 16));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(foreign_file_release) struct foreign_file *file = foreign_file_from_memory(data, size);
	AUTO(binary_free) struct binary *binary = NULL;
	struct debug_wish wish;

	if (binary_open(file, &binary) < 0)
		return 0;
	fuzz_touch_string(binary_build_id(binary));

	/* A file has its own build id, so it can pass for its debug file. */
	for (int i = 0; i < 2 && binary_wants_debug_file(binary, i, &wish); i++) {
		AUTO(foreign_file_release)
		struct foreign_file *twin = foreign_file_from_memory(data, size);

		fuzz_touch_string(wish.build_id);
		fuzz_touch_string(wish.link);
		if (size % 2)
			binary_offer_debug_file(binary, twin);
	}

	uint64_t entry_vaddr = binary_entry_vaddr(binary);
	for (uint64_t i = 0; i < ADDRESSES; i++) {
		uint64_t elf_vaddr;

		query(binary, entry_vaddr + 16 * i - 16 * ADDRESSES / 2);
		if (binary_vaddr_of_offset(binary, size * i / ADDRESSES, &elf_vaddr))
			query(binary, elf_vaddr);
	}
	query(binary, UINT64_MAX);
	binary_go_table(binary);
	binary_memory_bytes(binary);
	return 0;
}

/* A section of CFI, after a byte that chooses its kind. Each FDE is run, and its rules applied. */
#include "binary/cfi/program.h"

#include "../fuzz.h"
#include "unwind/frame_rule.h"

#define STACK 0x1000
#define MAX_ENTRIES 16

static void apply(const struct architecture *arch, const struct cfi_row *row, struct cursor bytes)
{
	struct stack_piece piece = { STACK, bytes.left, bytes.pos };
	struct sample sample = { .pieces = &piece, .piece_count = 1 };
	struct stack_memory stack = { .sample = &sample };
	struct registers registers = { 0 };
	struct compact_rule compact;

	for (unsigned int i = 0; i <= arch->pc; i++)
		registers_set(&registers, i, STACK + 4 * i);

	struct registers copy = registers;
	frame_rule_apply_row(arch, row, &stack, &registers);
	if (frame_rule_compact(arch, row, &compact))
		frame_rule_apply_compact(arch, &compact, &stack, &copy);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (size < 2)
		return 0;

	const struct architecture *arch = data[0] & 1 ? &architecture_i386 : &architecture_x86_64;
	AUTO(free) uint8_t *bytes = xmemdup(data + 1, size - 1);
	struct elf_image elf = { .word_size = arch->word_size };
	struct cfi_section section = { .elf = &elf,
				       .range.size = size - 1,
				       .inflated = bytes,
				       .vaddr = 0x2000,
				       .is_debug_frame = data[0] & 2 };
	uint64_t offset = 0;

	for (int i = 0; i < MAX_ENTRIES && (offset || i == 0); i++) {
		struct fde fde;
		struct cfi_row row;

		if (cfi_read_fde(&section, offset, &fde, &offset) < 0)
			continue;
		for (uint64_t half = 0; half <= 2; half++) {
			if (cfi_program_run(&fde, fde.start_vaddr + (fde.size - 1) / 2 * half,
					    &row) == 0)
				apply(arch, &row, cursor_over(data, size));
		}
	}
	return 0;
}

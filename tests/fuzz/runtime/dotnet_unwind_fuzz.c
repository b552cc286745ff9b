/* Unwind codes, an epilogue and a stack. Short run: 10000 inputs */
#include <errno.h>

#include "../fuzz.h"
#include "runtime/dotnet/unwind.h"

#define STACK 0x7f0000000000ULL

enum {
	RBP = 6,
	RSP = 7,
	RIP = 16
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cursor input = cursor_over(data, size);
	const struct stack_piece piece = { STACK, size, data };
	const struct sample sample = { .pieces = &piece, .piece_count = 1 };
	struct stack_memory stack = { .sample = &sample };
	struct registers first = { 0 }, registers;
	uint64_t offset = cursor_u8(&input), pc;

	registers_set(&first, RSP, STACK);
	registers_set(&first, RBP, STACK + cursor_u8(&input));
	dotnet_unwind_inherits_frame(input);

	registers = first;
	if (dotnet_unwind_by_codes(input, offset, &stack, &registers) == 0)
		FUZZ_CHECK(registers_get(&registers, RIP, &pc) &&
			   registers.values[RSP] - STACK <= size);

	registers = first;
	if (dotnet_unwind_epilogue(input, offset, 200, &stack, &registers) == -ENOENT)
		FUZZ_CHECK(memcmp(&registers, &first, sizeof(first)) == 0);
	else
		FUZZ_CHECK(registers.values[RSP] > STACK);
	return 0;
}

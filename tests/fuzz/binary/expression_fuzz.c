/* A DWARF expression. The first byte chooses its setting, and the input is its stack too. */
#include "unwind/expression.h"

#include <errno.h>

#include "../fuzz.h"

#define STACK 0x1000

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cursor code = cursor_over(data, size);
	uint8_t setting = cursor_u8(&code);
	struct stack_piece piece = { STACK, size, data };
	struct sample sample = { .pieces = &piece, .piece_count = 1 };
	struct stack_memory stack = { .sample = &sample };
	struct registers registers = { 0 };
	struct expression_context context = { &registers, &stack, setting & 1 ? 4 : 8 };
	uint64_t cfa = STACK + 8, result;

	for (unsigned int i = 0; i <= 16; i++)
		registers_set(&registers, i, STACK + i);

	int rc = expression_evaluate(code, &context, setting & 2 ? &cfa : NULL, &result);
	FUZZ_CHECK(rc == 0 || rc == -ENODATA || rc == -EINVAL);
	return 0;
}

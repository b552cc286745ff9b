#include "runtime/dotnet/unwind.h"

#include <errno.h>

#include "unit.h"

#define STACK 0x7f0000000000ULL
#define WORDS 64
#define FIRST_VALUE 1000 /* of the stack's words, which count up */
#define FP_SLOT 40
#define FUNCTION_SIZE 100

enum {
	RBP = 6,
	RSP = 7,
	RIP = 16
};

struct row {
	const char *name;
	const uint8_t *bytes;
	size_t size;
	uint64_t offset;
	int return_slot; /* or -errno */
	int fp_slot; /* -1 if the register stays */
};

typedef int unwinding(const struct row *row, struct stack_memory *stack,
		      struct registers *registers);

static void check(const struct row *row, unwinding *unwind)
{
	uint64_t words[WORDS], fp = STACK + 8ULL * FP_SLOT;
	const struct stack_piece piece = { STACK, sizeof(words), (const uint8_t *)words };
	const struct sample sample = { .pieces = &piece, .piece_count = 1 };
	struct stack_memory stack = { .sample = &sample };
	struct registers registers = { 0 };

	for (size_t i = 0; i < WORDS; i++)
		words[i] = FIRST_VALUE + i;
	registers_set(&registers, RSP, STACK);
	registers_set(&registers, RBP, fp);

	int rc = unwind(row, &stack, &registers);
	if (row->fp_slot >= 0)
		fp = words[row->fp_slot];
	if (rc != MIN(row->return_slot, 0) || (rc == -ENOENT && registers.values[RSP] != STACK) ||
	    (rc == 0 &&
	     (registers.values[RIP] != words[row->return_slot] || registers.values[RBP] != fp ||
	      registers.values[RSP] != STACK + 8ULL * (row->return_slot + 1))))
		fail_msg("%s: %d, to %lu", row->name, rc, registers.values[RIP]);
}

static int by_codes(const struct row *row, struct stack_memory *stack, struct registers *registers)
{
	return dotnet_unwind_by_codes(cursor_over(row->bytes, row->size), row->offset, stack,
				      registers);
}

/* push rbp; push r15; sub rsp, 24 */
#define USUAL "\1\7\3\0\7\x22\3\xf0\1\x50"
/* Its own push rbx, in a frame of 40 bytes and rbp. */
#define REPLACING "\1\1\3\0\1\x30\0\x42\0\x50"

static void codes_undo_the_prologue(void **state)
{
	static const struct row rows[] = {
		{ "no frame", BYTES("\1\0\0\0"), 9, 0, -1 },
		{ "at the entry", BYTES(USUAL), 0, 0, -1 },
		{ "after one push", BYTES(USUAL), 1, 1, 0 },
		{ "after two", BYTES(USUAL), 3, 2, 1 },
		{ "in the body", BYTES(USUAL), 7, 5, 4 },
		{ "a large frame", BYTES("\1\7\2\0\7\x01\x20\0"), 9, 32, -1 },
		{ "a huge one", BYTES("\1\7\3\0\7\x11\x08\1\0\0"), 9, 33, -1 },
		{ "stackalloc", BYTES("\1\7\3\x15\7\x03\5\x32\1\x50"), 9, FP_SLOT + 3,
		  FP_SLOT + 2 },
		{ "and a far frame pointer", BYTES("\1\7\5\xf5\7\x0b\x11\0\0\0\5\x32\1\x50"), 9, 11,
		  10 },
		{ "a saved vector", BYTES("\1\7\3\0\7\x68\1\0\4\x22"), 9, 3, -1 },
		{ "at the entry of replacing code", BYTES(REPLACING), 0, 6, 5 },
		{ "past the copy", BYTES("\1\7\2\0\7\x01\0\1"), 9, -ENODATA, -1 },
		{ "cut short", BYTES("\1\7\3\0\7\x22"), 9, -EINVAL, -1 },
		{ "an unknown operation", BYTES("\1\7\1\0\7\x0f"), 9, -EINVAL, -1 },
		{ "a frame register that is lost", BYTES("\1\7\1\3\7\x03"), 9, -EINVAL, -1 },
		{ "chained", BYTES("\x21\0\0\0"), 9, -EINVAL, -1 },
		{ "another version", BYTES("\2\0\0\0"), 9, -EINVAL, -1 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
		check(&rows[i], by_codes);
	assert_true(dotnet_unwind_inherits_frame(cursor_over(BYTES(REPLACING))));
	assert_false(dotnet_unwind_inherits_frame(cursor_over(BYTES(USUAL))));
}

static int by_epilogue(const struct row *row, struct stack_memory *stack,
		       struct registers *registers)
{
	for (size_t len = 0; len <= row->size && row->return_slot >= 0; len++)
		assert_true(dotnet_unwind_may_be_epilogue(cursor_over(row->bytes, len)));
	return dotnet_unwind_epilogue(cursor_over(row->bytes, row->size), row->offset,
				      FUNCTION_SIZE, stack, registers);
}

static void epilogues_are_followed(void **state)
{
	static const struct row rows[] = {
		{ "ret", BYTES("\xc3"), 50, 0, -1 },
		{ "pop rbx; pop r13; pop rbp", BYTES("\x5b\x41\x5d\x5d\xc3"), 50, 3, 2 },
		{ "r13 is not rbp", BYTES("\x41\x5d\xc3"), 50, 1, -1 },
		{ "a tail call ahead", BYTES("\x5d\xe9\x2c\0\0\0"), 50, 1, 0 },
		{ "one back", BYTES("\xe9\0\xff\xff\xff"), 50, 0, -1 },
		{ "one through a cell", BYTES("\xff\x25\0\1\0\0"), 50, 0, -1 },
		{ "one through a register", BYTES("\x48\xff\xe0"), 50, 0, -1 },
		{ "a switch", BYTES("\xff\xe0"), 50, -ENOENT, -1 },
		{ "a switch by r8", BYTES("\x41\xff\xe0"), 50, -ENOENT, -1 },
		{ "a jump within", BYTES("\xe9\x2c\0\0\0"), 50, -ENOENT, -1 },
		{ "the frame is still whole", BYTES("\x48\x83\xc4\x18\x5d\xc3"), 50, -ENOENT, -1 },
		{ "a call", BYTES("\xff\xd0"), 50, -ENOENT, -1 },
		{ "a pop that leads nowhere", BYTES("\x5d\x90"), 50, -ENOENT, -1 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
		check(&rows[i], by_epilogue);
	assert_false(dotnet_unwind_may_be_epilogue(cursor_over(BYTES("\x48\x8b"))));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(codes_undo_the_prologue),
		cmocka_unit_test(epilogues_are_followed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

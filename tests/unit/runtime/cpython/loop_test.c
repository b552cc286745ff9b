#include "runtime/cpython/loop.h"

#include "binary/fixture.h"

#ifdef __aarch64__
#define HOST_ABI ABI_ARM64
#define JUMP "b"
#else
#define HOST_ABI ABI_X86_64
#define JUMP "jmp"
#endif

/* The loop jumps to many places in its cold part, and as often to the start of another function. */
static const char source[] = ".macro begin name\n"
			     ".type \\name, %function; \\name: .cfi_startproc; nop\n"
			     ".endm\n"
			     ".macro end name\n"
			     "ret; .cfi_endproc; .size \\name, . - \\name\n"
			     ".endm\n"
			     ".globl _PyEval_EvalFrameDefault\n"
			     "begin _PyEval_EvalFrameDefault\n"
			     ".irp n, 1, 2, 3, 4, 5, 6, 7, 8, 9\n" JUMP
			     " _PyEval_EvalFrameDefault.cold + 4 * \\n; " JUMP " other\n"
			     ".endr\n"
			     "end _PyEval_EvalFrameDefault\n"
			     "begin _TAIL_CALL_NOP; end _TAIL_CALL_NOP\n"
			     ".section .text.unlikely, \"ax\"\n"
			     "begin other; end other\n"
			     "begin _PyEval_EvalFrameDefault.cold\n"
			     ".rept 64; nop; .endr\n"
			     "end _PyEval_EvalFrameDefault.cold\n";

static enum python_role role_of(struct python_loops *loops, const char *path, const char *symbol)
{
	AUTO(binary_free) struct binary *binary = fixture_open(path);
	struct code_location code = { .kind = CODE_BINARY,
				      .binary = binary,
				      .elf_vaddr = fixture_symbol("full.so", symbol) + 1 };
	enum python_role role = python_loops_role(loops, &code, HOST_ABI);

	assert_int_equal(python_loops_role(loops, &code, HOST_ABI), role);
	return role;
}

static void knows_the_loop_with_and_without_symbols(void **state)
{
	static const struct {
		const char *path, *symbol;
		enum python_role want;
	} cases[] = {
		{ "full.so", "_PyEval_EvalFrameDefault", PYTHON_ROLE_LOOP },
		{ "full.so", "_PyEval_EvalFrameDefault.cold", PYTHON_ROLE_LOOP },
		{ "full.so", "_TAIL_CALL_NOP", PYTHON_ROLE_HANDLER },
		{ "full.so", "other", PYTHON_ROLE_OTHER },
		{ "stripped.so", "_PyEval_EvalFrameDefault", PYTHON_ROLE_LOOP },
		{ "stripped.so", "_PyEval_EvalFrameDefault.cold", PYTHON_ROLE_LOOP },
		{ "stripped.so", "other", PYTHON_ROLE_OTHER },
		{ "/proc/self/exe", "other", PYTHON_ROLE_NONE },
	};
	struct python_loops *loops = python_loops_new();

	scratch_write("loop.s", source);
	run_command("cc -shared -nostdlib -o full.so loop.s && strip -o stripped.so full.so");
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		if (role_of(loops, cases[i].path, cases[i].symbol) != cases[i].want)
			fail_msg("%s in %s", cases[i].symbol, cases[i].path);
	}
	python_loops_free(loops);
}

int main(void)
{
	const struct CMUnitTest tests[] = { SCRATCH_TEST(knows_the_loop_with_and_without_symbols) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}

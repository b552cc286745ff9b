#include "runtime/script/loops.h"

#include "binary/fixture.h"
#include "runtime/cpython/cpython.h"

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

static enum loop_role role_of(struct script_loops *loops, const char *path, const char *symbol)
{
	AUTO(binary_free) struct binary *binary = fixture_open(path);
	struct code_location code = { .kind = CODE_BINARY,
				      .binary = binary,
				      .elf_vaddr = fixture_symbol("full.so", symbol) + 1 };
	enum loop_role role = script_loops_role(loops, &code, HOST_ABI);

	assert_int_equal(script_loops_role(loops, &code, HOST_ABI), role);
	return role;
}

static void knows_the_loop_with_and_without_symbols(void **state)
{
	static const struct {
		const char *path, *symbol;
		enum loop_role want;
	} cases[] = {
		{ "full.so", "_PyEval_EvalFrameDefault", LOOP_ROLE_LOOP },
		{ "full.so", "_PyEval_EvalFrameDefault.cold", LOOP_ROLE_LOOP },
		{ "full.so", "_TAIL_CALL_NOP", LOOP_ROLE_HANDLER },
		{ "full.so", "other", LOOP_ROLE_OTHER },
		{ "stripped.so", "_PyEval_EvalFrameDefault", LOOP_ROLE_LOOP },
		{ "stripped.so", "_PyEval_EvalFrameDefault.cold", LOOP_ROLE_LOOP },
		{ "stripped.so", "other", LOOP_ROLE_OTHER },
		{ "/proc/self/exe", "other", LOOP_ROLE_NONE },
	};
	struct script_loops *loops = cpython_runtime.open(NULL);

	scratch_write("loop.s", source);
	run_command("cc -shared -nostdlib -o full.so loop.s && strip -o stripped.so full.so");
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		if (role_of(loops, cases[i].path, cases[i].symbol) != cases[i].want)
			fail_msg("%s in %s", cases[i].symbol, cases[i].path);
	}
	script_loops_free(loops);
}

static void trampolines_and_handlers_go_by_the_version(void **state)
{
	static const struct {
		const char *name;
		uint16_t minor;
		size_t index;
		enum loop_role want;
	} cases[] = {
		{ "a handler", 14, 0, LOOP_ROLE_HANDLER },
		{ "before there were any", 13, 0, LOOP_ROLE_OTHER },
		{ "generated code that a loop calls", 12, 1, LOOP_ROLE_NONE },
		{ "which is the JIT, once there is one", 13, 1, LOOP_ROLE_COMPILED },
		{ "generated code that calls a loop", 12, 3, LOOP_ROLE_TRAMPOLINE },
		{ "before -X perf", 11, 3, LOOP_ROLE_NONE },
	};
	struct script_loops *loops = cpython_runtime.open(NULL);

	scratch_write("loop.s", source);
	run_command("cc -shared -nostdlib -o full.so loop.s");

	AUTO(binary_free) struct binary *binary = fixture_open("full.so");
	struct user_frame frames[] = {
		{ .code = { CODE_BINARY, binary,
			    .elf_vaddr = fixture_symbol("full.so", "_TAIL_CALL_NOP") } },
		{ .code.kind = CODE_ANONYMOUS },
		{ .code = { CODE_BINARY, binary,
			    .elf_vaddr = fixture_symbol("full.so", "_PyEval_EvalFrameDefault") } },
		{ .code.kind = CODE_ANONYMOUS },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct sample sample = { .abi = HOST_ABI, .script.version = cases[i].minor };

		if (cpython_runtime.script->role(
			    loops, &sample,
			    &(struct user_stack_trace){ frames, .count = ARRAY_SIZE(frames) },
			    cases[i].index) != cases[i].want)
			fail_msg("%s", cases[i].name);
	}
	script_loops_free(loops);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCRATCH_TEST(knows_the_loop_with_and_without_symbols),
		SCRATCH_TEST(trampolines_and_handlers_go_by_the_version),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The decoder against objdump, and the rules that it infers against the compiler's, in libc. */
#include "binary/fixture.h"
#include "unwind/inference.h"
#include "unwind/x86/trace.h"

#define INFER_EVERY 5

struct listed {
	uint64_t elf_vaddr;
	size_t length;
	const char *text;
};

static FILE *disassemble(const char *path)
{
	return command_output("objdump -d --insn-width=15 -j .text -j .plt %s", path);
}

/* Lines read "  26380:\t50 \tpush %rax". */
static bool next_listed(FILE *listing, char (*line)[512], struct listed *listed)
{
	while (fgets(*line, sizeof(*line), listing)) {
		char *rest;

		*listed = (struct listed){ .elf_vaddr = strtoull(*line, &rest, 16) };
		if (strncmp(rest, ":\t", 2) != 0 || !(listed->text = strchr(rest + 2, '\t')))
			continue;
		for (rest += 2; *rest != ' ' && *rest != '\t'; rest += 3)
			listed->length++;
		return true;
	}
	return false;
}

static void decodes_as_objdump_does(void **state)
{
	const struct architecture *arch = &architecture_x86_64;
	const char *path = fixture_library("/libc.so");
	AUTO(binary_free) struct binary *binary = fixture_open(path);
	AUTO(pclose) FILE *listing = disassemble(path);
	struct listed listed;
	char line[512];
	size_t count = 0;

	while (next_listed(listing, &line, &listed)) {
		struct code_site end = { binary, listed.elf_vaddr + listed.length, true };
		struct x86_instruction got;

		assert_true(x86_decode_at(arch, binary, listed.elf_vaddr, &got));
		if (got.opcode == 0x9b && got.map == 0)
			continue; /* objdump joins fwait to the next instruction */

		bool is_call = got.flow == X86_FLOW_CALL || got.flow == X86_FLOW_CALL_INDIRECT;
		bool listed_as_call = strstr(listed.text, "\tcall") || strstr(listed.text, " call");
		if (got.length != listed.length || is_call != listed_as_call ||
		    (is_call && code_site_call(arch, end) == CALL_NONE))
			fail_msg("%d bytes: %s", got.length, line);
		count++;
	}
	assert_in_range(count, 200000, SIZE_MAX);
}

static void infers_what_the_compiler_states(void **state)
{
	const char *path = fixture_library("/libc.so");
	AUTO(binary_free) struct binary *binary = fixture_open(path);
	AUTO(pclose) FILE *listing = disassemble(path);
	struct tally tally = { 0 };
	struct listed listed;
	char line[512];

	for (size_t count = 0; next_listed(listing, &line, &listed); count++) {
		if (strstr(listed.text, "\tcall"))
			infer_at(&architecture_x86_64,
				 (struct code_site){ binary, listed.elf_vaddr + listed.length,
						     true },
				 &tally);
		/* Padding never runs, and has the rules of the code before it. */
		if (count % INFER_EVERY == 0 && !strstr(listed.text, "nop") &&
		    !strstr(listed.text, "%ax,%ax"))
			infer_at(&architecture_x86_64,
				 (struct code_site){ binary, listed.elf_vaddr, false }, &tally);
	}
	print_message("%zu right, %zu wrong, %zu unanswered\n", tally.right, tally.wrong,
		      tally.unanswered);
	assert_in_range(tally.right, 30000, SIZE_MAX);
	assert_in_range(tally.wrong, 0, tally.right / 200);
	assert_in_range(tally.unanswered, 0, tally.right / 20);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(decodes_as_objdump_does),
		cmocka_unit_test(infers_what_the_compiler_states),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

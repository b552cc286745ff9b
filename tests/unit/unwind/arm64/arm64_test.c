/* The decoder against objdump, and the rules that it infers against the compiler's, in libc. */
#include "binary/fixture.h"
#include "unwind/architecture.h"
#include "unwind/arm64/code.h"
#include "unwind/inference.h"

#define INFER_EVERY 5

static const struct architecture *const arch = &architecture_arm64;

static char *find_libc(void)
{
	AUTO(pclose)
	FILE *output = command_output("aarch64-linux-gnu-gcc -print-file-name=libc.so.6");
	char line[512];

	assert_non_null(fgets(line, sizeof(line), output));
	line[strcspn(line, "\n")] = '\0';
	return xstrdup(line);
}

struct listed {
	uint64_t elf_vaddr;
	char line[512];
	const char *mnemonic, *operands;
};

static FILE *disassemble(const char *path)
{
	return command_output("aarch64-linux-gnu-objdump -d --no-show-raw-insn -j .text %s", path);
}

/* Lines read "   273c4:\tbl\t27400 <abort>". */
static bool next_listed(FILE *listing, struct listed *listed)
{
	while (fgets(listed->line, sizeof(listed->line), listing)) {
		char *rest;

		listed->elf_vaddr = strtoull(listed->line, &rest, 16);
		if (strncmp(rest, ":\t", 2) != 0)
			continue;
		rest += 2;
		listed->mnemonic = strsep(&rest, "\t\n");
		listed->operands = rest ?: "";
		return true;
	}
	return false;
}

static enum arm64_flow flow_of(const char *mnemonic)
{
	static const struct {
		const char *mnemonic;
		enum arm64_flow flow;
	} flows[] = {
		{ "bl", ARM64_FLOW_CALL },    { "blr", ARM64_FLOW_CALL_INDIRECT },
		{ "b", ARM64_FLOW_JUMP },     { "br", ARM64_FLOW_JUMP_INDIRECT },
		{ "cbz", ARM64_FLOW_BRANCH }, { "cbnz", ARM64_FLOW_BRANCH },
		{ "tbz", ARM64_FLOW_BRANCH }, { "tbnz", ARM64_FLOW_BRANCH },
		{ "brk", ARM64_FLOW_TRAP },   { "udf", ARM64_FLOW_TRAP },
		{ "ret", ARM64_FLOW_RETURN },
	};

	for (size_t i = 0; i < ARRAY_SIZE(flows); i++)
		if (strcmp(mnemonic, flows[i].mnemonic) == 0)
			return flows[i].flow;
	return strncmp(mnemonic, "b.", 2) == 0 ? ARM64_FLOW_BRANCH : ARM64_FLOW_NEXT;
}

static void decodes_as_objdump_does(void **state)
{
	AUTO(free) char *path = find_libc();
	AUTO(binary_free) struct binary *binary = fixture_open(path);
	AUTO(pclose) FILE *listing = disassemble(path);
	struct listed listed;
	size_t count = 0;

	for (; next_listed(listing, &listed); count++) {
		struct arm64_instruction got = arm64_instruction_at(binary, listed.elf_vaddr);
		bool is_direct = got.flow == ARM64_FLOW_CALL || got.flow == ARM64_FLOW_JUMP ||
				 got.flow == ARM64_FLOW_BRANCH;
		char target[32];

		snprintf(target, sizeof(target), "%" PRIx64 " <", got.target_vaddr);
		if (got.flow != flow_of(listed.mnemonic) ||
		    (is_direct && !strstr(listed.operands, target)))
			fail_msg("flow %d to %s: %s", got.flow, target, listed.line);
	}
	assert_in_range(count, 200000, SIZE_MAX);
}

static void infers_what_the_compiler_states(void **state)
{
	AUTO(free) char *path = find_libc();
	AUTO(binary_free) struct binary *binary = fixture_open(path);
	AUTO(pclose) FILE *listing = disassemble(path);
	struct tally tally = { 0 };
	struct listed listed;

	for (size_t count = 0; next_listed(listing, &listed); count++) {
		enum arm64_flow flow = flow_of(listed.mnemonic);

		if (flow == ARM64_FLOW_CALL || flow == ARM64_FLOW_CALL_INDIRECT)
			infer_at(arch, (struct code_site){ binary, listed.elf_vaddr + 4, true },
				 &tally);
		/* Padding never runs, and has the rules of the code before it. */
		if (count % INFER_EVERY == 0 && strcmp(listed.mnemonic, "nop") != 0)
			infer_at(arch, (struct code_site){ binary, listed.elf_vaddr, false },
				 &tally);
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

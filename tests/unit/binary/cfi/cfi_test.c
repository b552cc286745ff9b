/* Our rules against those that readelf works out, and our answers to malformed ones. */
#include <ctype.h>
#include <dlfcn.h>
#include <errno.h>

#include "binary/fixture.h"

#define MAX_COLUMNS 64

static const char *const register_names[][17] = {
	{ "rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp", "r8", "r9", "r10", "r11", "r12",
	  "r13", "r14", "r15", "ra" },
	{ "eax", "ecx", "edx", "ebx", "esp", "ebp", "esi", "edi", "ra" },
};

struct comparison {
	struct binary *binary;
	const char *const *names;
	int columns[MAX_COLUMNS]; /* register numbers, or -1 */
	uint64_t start_vaddr, end_vaddr; /* of the FDE */
	uint64_t row_vaddr;
	char row[512]; /* as readelf has it, less the address */
	size_t compared;
};

static void print_rule(FILE *out, const struct comparison *state, const struct cfi_rule *rule)
{
	static const char *const plain[] = { [CFI_UNCHANGED] = "u",
					     [CFI_UNDEFINED] = "u",
					     [CFI_AT_EXPRESSION] = "exp",
					     [CFI_IS_EXPRESSION] = "vexp" };

	if (rule->kind == CFI_IS_REGISTER)
		fprintf(out, " r%d", rule->base_register);
	else if (rule->kind == CFI_AT_OFFSET || rule->kind == CFI_IS_OFFSET)
		fprintf(out, " %c%+d", rule->kind == CFI_AT_OFFSET ? 'c' : 'v', rule->offset);
	else
		fprintf(out, " %s", plain[rule->kind]);
}

static void compare_at(struct comparison *state, uint64_t elf_vaddr)
{
	struct cfi_row row;
	char text[512];
	FILE *out = fmemopen(text, sizeof(text), "w");

	assert_int_equal(binary_cfi_at(state->binary, elf_vaddr, &row), 0);
	assert_int_equal(row.function_vaddr, state->start_vaddr);
	if (row.cfa.kind == CFI_IS_EXPRESSION)
		fputs(" exp", out);
	else
		fprintf(out, " %s%+d", state->names[row.cfa.base_register], row.cfa.offset);
	for (const int *column = state->columns; *column >= 0; column++)
		print_rule(out, state, &row.registers[*column]);
	fclose(out);
	if (strcmp(text, state->row) != 0)
		fail_msg("at %#" PRIx64 ": ours%s, readelf's%s", elf_vaddr, text, state->row);
	state->compared++;
}

/* Checks the first and the last byte that the pending row covers. */
static void finish_row(struct comparison *state, uint64_t end_vaddr)
{
	if (state->row[0] && state->row_vaddr < end_vaddr) {
		compare_at(state, state->row_vaddr);
		compare_at(state, end_vaddr - 1);
	}
	state->row[0] = '\0';
}

static void read_columns(struct comparison *state, char *line)
{
	size_t count = 0;

	for (char *word; (word = strsep(&line, " \n"));)
		for (int number = 0; number < 17 && state->names[number]; number++)
			if (strcmp(word, state->names[number]) == 0)
				state->columns[count++] = number;
	state->columns[count] = -1;
}

static void read_row(struct comparison *state, char *line)
{
	uint64_t elf_vaddr = strtoull(line, &line, 16);
	char *end = state->row;

	finish_row(state, MIN(elf_vaddr, state->end_vaddr));
	state->row_vaddr = elf_vaddr;
	for (char *word; (word = strsep(&line, " \n"));)
		if (*word && *word != '(') /* "r5 (rdi)"; and "s" is the same as no rule */
			end = stpcpy(stpcpy(end, " "), strcmp(word, "s") == 0 ? "u" : word);
}

/* Returns how many addresses were compared. */
static size_t compare_with_readelf(const char *path, const char *reference, bool is_32_bit)
{
	AUTO(binary_free) struct binary *binary = fixture_open(path);
	AUTO(pclose) FILE *output = command_output("readelf -wF -wN %s", reference);
	struct comparison state = { .binary = binary, .names = register_names[is_32_bit] };
	char line[512];

	while (fgets(line, sizeof(line), output)) {
		char *range = strstr(line, " pc=");

		if (range) {
			state.start_vaddr = strtoull(range + 4, &range, 16);
			state.end_vaddr = strtoull(range + 2, NULL, 16);
		} else if (line[0] == '\n') {
			finish_row(&state, state.end_vaddr);
			state.end_vaddr = 0;
		} else if (strstr(line, " LOC ")) {
			read_columns(&state, line);
		} else if (state.end_vaddr && isxdigit(line[0])) {
			read_row(&state, line);
		}
	}
	return state.compared;
}

static void agrees_over_system_libraries(void **state)
{
	static const struct {
		const char *name;
		size_t at_least;
	} libraries[] = { { "/libc.so", 30000 }, { "/ld-linux", 2000 }, { "/libstdc++", 30000 } };

	assert_non_null(dlopen("libstdc++.so.6", RTLD_LAZY));
	for (size_t i = 0; i < ARRAY_SIZE(libraries); i++) {
		const char *path = fixture_library(libraries[i].name);

		assert_in_range(compare_with_readelf(path, path, false), libraries[i].at_least,
				SIZE_MAX);
	}
}

static const char program[] =
	"int leaf(volatile char *p) { return *p; }\n"
	"int big(int n) { char b[70000]; return n ? leaf(b) + n : 0; }\n"
	"int varying(int n) { char b[n]; return leaf(b) + big(n); }\n"
	"int aligned(int n) { _Alignas(64) char a[64], b[n]; return leaf(a) + leaf(b); }\n"
	"void _start(void) { for (;;) varying(aligned(3)); }\n";

#define ONLY_DEBUG_FRAME "-g -fno-asynchronous-unwind-tables "
#define NO_SECTIONS "dd if=/dev/zero of=b bs=1 seek=40 count=8 conv=notrunc status=none"

static void agrees_wherever_the_rules_are_kept(void **state)
{
	static const struct {
		const char *name, *flags, *change;
	} cases[] = {
		{ "with a header", "-Wl,--eh-frame-hdr", "true" },
		{ "without a header", "-Wl,--no-eh-frame-hdr", "true" },
		{ "without sections", "-Wl,--eh-frame-hdr", NO_SECTIONS },
		{ "absolute pointers", "-fno-dwarf2-cfi-asm -fno-pic -mcmodel=large", "true" },
		{ "CIE version 4", ONLY_DEBUG_FRAME "-Wa,--gdwarf-cie-version=4", "true" },
		{ ".debug_frame", ONLY_DEBUG_FRAME, "true" },
		{ "compressed", ONLY_DEBUG_FRAME "-gz=zlib", "readelf -t b | grep -q ZLIB" },
		{ "32 bits", "-m32 -Wl,--eh-frame-hdr", "true" },
		{ "32 bits, compressed", ONLY_DEBUG_FRAME "-m32 -gz=zlib", "true" },
	};

	scratch_write("a.c", program);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		run_command("gcc -O1 -fno-inline -fno-stack-protector -nostdlib -static %s a.c -o a"
			    "&& cp a b && %s",
			    cases[i].flags, cases[i].change);
		if (compare_with_readelf("b", "a", strstr(cases[i].flags, "-m32")) < 20)
			fail_msg("%s: too few rows", cases[i].name);
	}
}

static struct binary *assemble(const char *directives)
{
	AUTO(free)
	char *source = xasprintf(".globl _start\n_start: .cfi_startproc\nnop\n%s\nnop\n"
				 ".cfi_endproc\nnop\n",
				 directives);

	scratch_write("a.s", source);
	run_command("gcc -nostdlib -static a.s -o a 2>/dev/null");
	return fixture_open("a");
}

static void agrees_on_rare_instructions(void **state)
{
	binary_free(assemble(".cfi_val_offset rbx, -16\n nop\n .cfi_val_offset rbp, 16\n nop\n"
			     ".cfi_register r12, rdi\n .cfi_same_value rbx\n .skip 70000\n"
			     ".cfi_escape 0x12, 6, 0x7e\n nop\n .cfi_escape 0x13, 0x7d\n nop\n"
			     ".cfi_escape 0x2f, 13, 2\n .cfi_escape 0x05, 14, 3\n .skip 300\n"
			     ".cfi_escape 0x06, 14\n .cfi_escape 0x16, 15, 1, 0x30"));
	assert_int_equal(compare_with_readelf("a", "a", false), 16);
}

static void reads_flags_and_refuses_nonsense(void **state)
{
	static const struct {
		const char *name, *directives;
		int rc;
		bool signal_frame, is_signed;
	} cases[] = {
		{ "a signal frame", ".cfi_signal_frame", .signal_frame = true },
		{ "a signed return address", ".cfi_escape 0x2d", .is_signed = true },
		{ "signed, then checked", ".cfi_escape 0x2d, 0x2d", .rc = 0 },
		{ "a vector register", ".cfi_offset 100, -16", .rc = 0 },
		{ "an unknown instruction", ".cfi_escape 0x3f", .rc = -EINVAL },
		{ "nothing to restore", ".cfi_escape 0x0b", .rc = -EINVAL },
		{ "too much remembered", ".rept 100\n.cfi_escape 0x0a\n.endr", .rc = -EINVAL },
		{ "too long", ".rept 110000\n.cfi_escape 0x0e, 8\n.endr", .rc = -EINVAL },
		{ "a huge offset", ".cfi_def_cfa_offset 0x100000000", .rc = -EINVAL },
		{ "an expression past the end", ".cfi_escape 0x0f, 100", .rc = -EINVAL },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO(binary_free) struct binary *binary = assemble(cases[i].directives);
		uint64_t start = fixture_symbol("a", "_start");
		struct cfi_row row;
		int rc = binary_cfi_at(binary, start + 1, &row);

		if (rc != cases[i].rc ||
		    (rc == 0 && (row.signal_frame != cases[i].signal_frame ||
				 row.return_address_signed != cases[i].is_signed)))
			fail_msg("%s: %d", cases[i].name, rc);
		assert_int_equal(binary_cfi_at(binary, start - 1, &row), -ENOENT);
		assert_int_equal(binary_cfi_at(binary, start + 2, &row), -ENOENT);
	}
}

static void only_an_outermost_function_may_lack_a_cfa(void **state)
{
	struct cfi_row row;

	scratch_write("a.s", ".globl _start\n_start: .cfi_startproc simple\nnop\n"
			     ".cfi_undefined rip\nnop\n.cfi_endproc\n");
	run_command("gcc -nostdlib -static a.s -o a 2>/dev/null");

	AUTO(binary_free) struct binary *binary = fixture_open("a");
	uint64_t start = fixture_symbol("a", "_start");

	assert_int_equal(binary_cfi_at(binary, start, &row), -EINVAL);
	assert_int_equal(binary_cfi_at(binary, start + 1, &row), 0);
	assert_int_equal(row.cfa.kind, CFI_IS_REGISTER);
	assert_int_equal(row.cfa.base_register, CFI_MAX_REGISTERS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(agrees_over_system_libraries),
		SCRATCH_TEST(agrees_wherever_the_rules_are_kept),
		SCRATCH_TEST(agrees_on_rare_instructions),
		SCRATCH_TEST(reads_flags_and_refuses_nonsense),
		SCRATCH_TEST(only_an_outermost_function_may_lack_a_cfa),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

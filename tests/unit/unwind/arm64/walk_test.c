/* The unwinder on arm64 stacks made by hand, over a few functions in assembly. */
#include "binary/fixture.h"
#include "unwind/arm64/code.h"
#include "unwind/unwinder.h"

#define PUSH "stp x29, x30, [sp, -16]!\n"
#define POP "ldp x29, x30, [sp], 16\n"
#define PUSHED ".cfi_def_cfa_offset 16\n .cfi_offset x29, -16\n .cfi_offset x30, -8\n"

static const char source[] =
	".globl _start\n"
	"_start: bl main\n in_start: brk 0\n"
	/* Its frame record lies below 16 bytes of its own. */
	".type main, %function\n main: .cfi_startproc\n stp x29, x30, [sp, -32]!\n"
	".cfi_def_cfa_offset 32\n .cfi_offset x29, -32\n .cfi_offset x30, -24\n"
	"mov x29, sp\n bl plain\n in_main: brk 0\n .cfi_endproc\n .size main, .-main\n"
	"leaf: .cfi_startproc\n ret\n .cfi_endproc\n"
	"plain: .cfi_startproc\n" PUSH PUSHED "bl leaf\n in_plain: brk 0\n .cfi_endproc\n"
	"signing: .cfi_startproc\n hint 25\n .cfi_negate_ra_state\n signed: " PUSH PUSHED
	"bl leaf\n in_signing: brk 0\n .cfi_endproc\n"
	"landing: .cfi_startproc\n nop\n .cfi_offset x30, 8\n resolver: ldp x17, x30, [sp], 16\n"
	".cfi_def_cfa_offset -16\n resolved: br x16\n .cfi_endproc\n"
	"unsaving: .cfi_startproc\n bl leaf\n in_unsaving: brk 0\n .cfi_endproc\n"
	".type bare, %function\n bare: " PUSH "bare_pushed: mov x29, sp\n bl leaf\n in_bare: " POP
	"bare_popped: ret\n"
	".size bare, .-bare\n"
	"clone: mov x8, 220\n svc 0\n after_clone: cbz x0, 1f\n ret\n"
	"1: blr x10\n in_thread: mov x8, 93\n svc 0\n brk 0\n"
	"nop\n trampoline: mov x8, 139\n svc 0\n brk 0\n";

#define STACK 0x7f0000000000
#define JIT 0x10000000
#define MAX_WORDS 8
#define SIGNATURE (UINT64_C(0x35) << 48)

#define BY_RULES .truncation = TRUNCATION_NONE
#define BY_GUESS .truncation = TRUNCATION_NONE, .guessed = true
#define CHAIN BY_GUESS, .walked = true

/* Words are symbols, numbers, or "@N" for the address of the stack's Nth word; "*" signs one. */
static const struct walk_case {
	const char *name;
	const char *registers; /* pc, lr, fp and x0 */
	const char *stack;
	const char *callers; /* the return addresses that are to be found */
	enum truncation truncation;
	bool guessed, walked;
} cases[] = {
	{ "a leaf", "leaf in_main 0 0", "0 in_start 0 0", "in_main in_start", BY_RULES },
	{ "before a prologue", "plain in_main 0 0", "0 in_start 0 0", "in_main in_start",
	  BY_RULES },
	{ "a stale link register", "in_plain in_plain 0 0", "0 in_main 0 in_start 0 0",
	  "in_main in_start", BY_RULES },
	{ "a signed link register", "signed *in_start 0 0", "0", "in_start", BY_RULES },
	{ "a signed return address", "leaf in_signing 0 0", "0 *in_start", "in_signing in_start",
	  BY_RULES },
	{ "the link register serves once", "leaf in_unsaving 0 0", "0 in_start", "in_unsaving",
	  .truncation = TRUNCATION_BAD_CFI },
	{ "no rules, before the prologue", "bare in_start 0 0", "0 in_main", "in_start", BY_GUESS },
	{ "no rules, in the prologue", "bare_pushed in_start 0 0", "0 in_start", "in_start",
	  BY_GUESS },
	{ "no rules, after a call", "in_bare in_bare @0 0", "0 *in_start", "in_start", BY_GUESS },
	{ "no rules, after the epilogue", "bare_popped in_start 0 0", "0 in_main", "in_start",
	  BY_GUESS },
	{ "glibc's lazy resolver", "resolver 0 0 0", "0 in_main 0 in_start 0 0", "in_main in_start",
	  BY_RULES },
	{ "the resolver's first instruction", "landing in_main 0 0", "0 in_main 0 in_start 0 0",
	  "in_main in_start", BY_RULES },
	{ "the resolver's last instruction", "resolved in_main 0 0", "0 in_start 0 0",
	  "in_main in_start", BY_RULES },
	{ "an entry that jumps", "in_plain 0 0 0", "0 0", "", BY_RULES },
	{ "JIT code whose record is not at the top", "0x10000000 0x10000010 @0 0",
	  "@4 in_main 7 in_plain 0 in_start 0 0", "in_main in_start", BY_GUESS },
	{ "a JIT leaf", "0x10000000 in_main @0 0", "0 in_start 0 0", "in_main in_start", BY_GUESS },
	{ "a caller of JIT code without a record", "0x10000000 0x10000010 @0 0",
	  "@4 in_plain 0 in_main 0 in_start", "in_plain", .truncation = TRUNCATION_NO_CFI,
	  .guessed = true },
	{ "the parent after clone", "after_clone in_start 0 77", "0", "in_start", BY_GUESS },
	{ "the child after clone", "after_clone in_plain 0 0", "0", "", BY_RULES },
	{ "the start of a thread", "leaf in_thread 0 0", "0", "in_thread", BY_RULES },

	{ "a chain from a leaf", "leaf in_main 0 0", "in_start", "in_main in_start", CHAIN },
	{ "a chain after a call", "in_plain in_plain 0 0", "in_main in_start", "in_main in_start",
	  CHAIN },
	{ "a signed chain", "signed *in_main 0 0", "*in_start", "in_main in_start", CHAIN },
};

static struct code_location locate(void *binary, uint64_t address)
{
	if (binary_is_code(binary, address))
		return (struct code_location){ CODE_BINARY, binary, .elf_vaddr = address };
	return (struct code_location){ .kind = address - JIT < KIB ? CODE_ANONYMOUS
								   : CODE_UNMAPPED };
}

static uint64_t value_of(const char *word)
{
	if (*word == '@')
		return STACK + 8 * strtoull(word + 1, NULL, 0);
	if (*word == '*')
		return fixture_symbol("a", word + 1) | SIGNATURE;
	return *word <= '9' ? strtoull(word, NULL, 0) : fixture_symbol("a", word);
}

static size_t parse_words(const char *text, uint64_t *words)
{
	AUTO(free) char *copy = xstrdup(text);
	size_t count = 0;

	for (char *rest = copy, *word; *text && (word = strsep(&rest, " "));)
		words[count++] = value_of(word);
	return count;
}

static void check_walk(struct unwinder *unwinder, struct binary *binary,
		       const struct walk_case *row)
{
	uint64_t registers[4] = { 0 }, chain[1 + MAX_WORDS], callers[MAX_WORDS];
	size_t word_count = parse_words(row->stack, chain + 1);
	size_t caller_count = parse_words(row->callers, callers);

	parse_words(row->registers, registers);
	chain[0] = registers[0];

	struct stack_piece piece = { STACK, word_count * 8, (const uint8_t *)(chain + 1) };
	struct sample sample = {
		.abi = ABI_ARM64,
		.user_stack = row->walked ? USER_STACK_WALKED : USER_STACK_COPIED,
		.user_frames = { chain, word_count + 1, .cut = false },
		.registers = { registers[3], [ARM64_FP] = registers[2], registers[1], STACK,
			       registers[0] },
		.pieces = &piece,
		.piece_count = 1,
	};
	struct user_stack_trace got = unwinder_walk(
		unwinder, &sample, &(struct code_map){ locate, .context = binary }, NULL);

	if (got.count != caller_count + 1 || got.truncation != row->truncation ||
	    got.guessed != row->guessed)
		fail_msg("%s: %zu frames, truncation %d, guessed %d", row->name, got.count,
			 got.truncation, got.guessed);
	for (size_t i = 0; i < caller_count; i++)
		assert_int_equal(got.frames[i + 1].address, callers[i] - 1);
}

static struct binary *build(void)
{
	scratch_write("a.s", source);
	run_command("aarch64-linux-gnu-gcc -nostdlib -static a.s -o a");
	return fixture_open("a");
}

static void walks(void **state)
{
	AUTO(binary_free) struct binary *binary = build();
	AUTO(unwinder_free) struct unwinder *unwinder = unwinder_new();

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		check_walk(unwinder, binary, &cases[i]);
}

static void a_signal_keeps_the_link_register_of_the_leaf_that_it_interrupts(void **state)
{
	AUTO(binary_free) struct binary *binary = build();
	AUTO(unwinder_free) struct unwinder *unwinder = unwinder_new();
	/* The kernel's struct rt_sigframe, as far as pc. */
	const struct {
		uint8_t siginfo[128], ucontext_head[176];
		uint64_t fault_address, x[31], sp, pc;
	} frame = { .x[ARM64_LR] = value_of("in_start"),
		    .sp = STACK + 8 * KIB,
		    .pc = value_of("leaf") };
	struct stack_piece piece = { STACK, sizeof(frame), (const uint8_t *)&frame };
	struct sample sample = {
		.abi = ABI_ARM64,
		.user_stack = USER_STACK_COPIED,
		.registers = { [ARM64_LR] = value_of("trampoline"), STACK, value_of("plain") },
		.pieces = &piece,
		.piece_count = 1,
	};
	struct user_stack_trace got = unwinder_walk(
		unwinder, &sample, &(struct code_map){ locate, .context = binary }, NULL);

	assert_int_equal(got.truncation, TRUNCATION_NONE);
	assert_int_equal(got.count, 4);
	assert_int_equal(got.frames[1].address, value_of("trampoline"));
	assert_int_equal(got.frames[2].address, value_of("leaf"));
	assert_int_equal(got.frames[3].address, value_of("in_start") - 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCRATCH_TEST(walks),
		SCRATCH_TEST(a_signal_keeps_the_link_register_of_the_leaf_that_it_interrupts),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The unwinder on stacks made by hand, over a few functions in assembly. */
#include "unwind/unwinder.h"

#include "binary/fixture.h"

static const char source[] =
	".globl _start\n"
	"_start: call main\n in_start: hlt\n"
	"main: .cfi_startproc\n push %rax\n .cfi_def_cfa_offset 16\n call plain\n in_main: hlt\n"
	".cfi_endproc\n"
	"plain: .cfi_startproc\n call plain\n in_plain: nop\n not_after_call: ret\n .cfi_endproc\n"
	"framed: .cfi_startproc\n .cfi_def_cfa rbp, 16\n .cfi_offset rbp, -16\n call framed\n"
	"in_framed: ret\n .cfi_endproc\n"
	"stuck: .cfi_startproc\n .cfi_def_cfa_offset 0\n .cfi_register rip, rax\n call stuck\n"
	"in_stuck: ret\n .cfi_endproc\n"
	"malformed: .cfi_startproc\n .cfi_escape 0x3f\n hlt\n .cfi_endproc\n"
	"endless: hlt\n"
	"clone: syscall\n after_clone: test %rax, %rax\n jz 1f\n ret\n"
	"1: xor %ebp, %ebp\n pop %rdi\n call *%r9\n in_thread: hlt\n";

#define STACK 0x7f0000000000
#define JIT 0x10000000
#define GONE 0x20000000
#define MAX_WORDS 8

/* Words are symbols, numbers, or "@N" for the address of the stack's Nth word; "-" is a hole. */
static const struct walk_case {
	const char *name;
	const char *pc, *rbp, *rax;
	const char *stack;
	const char *callers; /* the return addresses that are to be found */
	enum truncation truncation;
	bool guessed, capped, walked;
} cases[] = {
	{ "by CFI", "plain", "0", "0", "in_main 0 in_start", "in_main in_start",
	  .truncation = TRUNCATION_NONE },
	{ "in the entry function", "_start", "0", "0", "1", "", .truncation = TRUNCATION_NONE },
	{ "past the cap", "plain", "0", "0", "in_main 0", "in_main",
	  .truncation = TRUNCATION_STACK_CAP, .capped = true },
	{ "past the end, with no cap", "plain", "0", "0", "in_main 0", "in_main",
	  .truncation = TRUNCATION_STACK_UNREADABLE },
	{ "in a hole", "plain", "0", "0", "in_main 0 - 0 0 0", "in_main",
	  .truncation = TRUNCATION_STACK_UNREADABLE, .capped = true },
	{ "frame records past the cap", "framed", "@2", "0", "0 - @5 in_framed - 0 in_start",
	  "in_framed in_start", .truncation = TRUNCATION_NONE, .capped = true },
	{ "a lost register that nobody needs", "framed", "@1", "0", "0 - in_start", "in_start",
	  .truncation = TRUNCATION_NONE },
	{ "a lost register that is needed", "framed", "@1", "0", "0 - in_framed", "in_framed",
	  .truncation = TRUNCATION_STACK_UNREADABLE },
	{ "a return address of 0", "plain", "0", "0", "0", "", .truncation = TRUNCATION_BAD_CFI },
	{ "the start of a fiber", "plain", "0", "0", "in_plain 0", "in_plain",
	  .truncation = TRUNCATION_NONE },
	{ "a 0 where no call would put one", "plain", "0", "0", "in_main 7 0", "in_main",
	  .truncation = TRUNCATION_BAD_CFI },
	{ "a return address in the stack", "plain", "0", "0", "@1", "",
	  .truncation = TRUNCATION_BAD_CFI },
	{ "a loop of frames", "framed", "@0", "0", "@0 in_framed", "in_framed",
	  .truncation = TRUNCATION_BAD_CFI },
	{ "no progress", "stuck", "0", "in_stuck", "0", "in_stuck",
	  .truncation = TRUNCATION_BAD_CFI },
	{ "malformed rules", "malformed", "0", "0", "0", "", .truncation = TRUNCATION_BAD_CFI },
	{ "a leaf in no mapping", "0x30000000", "0", "0", "in_start", "",
	  .truncation = TRUNCATION_NO_MAPPING },
	{ "a caller in no mapping", "plain", "0", "0", "0x30000001", "",
	  .truncation = TRUNCATION_NO_MAPPING },
	{ "a caller whose file is gone", "plain", "0", "0", "0x20000001 in_start", "0x20000001",
	  .truncation = TRUNCATION_FILE_GONE },
	{ "a gone file, by its frame pointer", "0x20000000", "@1", "0", "7 0 in_main 0 in_start",
	  "in_main in_start", .truncation = TRUNCATION_NONE, .guessed = true },
	{ "a gone file, by its caller's frame pointer", "0x20000000", "@1", "0",
	  "in_framed 0 in_start", "", .truncation = TRUNCATION_FILE_GONE },
	{ "JIT code", "0x10000000", "@1", "0", "in_plain @3 0x10000009 0 in_main 0 in_start",
	  "0x10000009 in_main in_start", .truncation = TRUNCATION_NONE, .guessed = true },
	{ "JIT code without frames", "0x10000000", "7", "0", "in_start", "",
	  .truncation = TRUNCATION_GENERATED_CODE },
	{ "a frameless leaf", "endless", "@1", "0", "in_framed 0 in_start", "in_framed in_start",
	  .truncation = TRUNCATION_NONE, .guessed = true },
	{ "a guess must follow a call", "endless", "@0", "0", "0 not_after_call", "",
	  .truncation = TRUNCATION_NO_CFI },
	{ "a stale address is not taken", "endless", "0", "0", "0 in_plain in_start", "",
	  .truncation = TRUNCATION_NO_CFI },
	{ "the parent after clone", "after_clone", "0", "77", "in_start", "in_start",
	  .truncation = TRUNCATION_NONE, .guessed = true },
	{ "the child after clone", "after_clone", "0", "0", "in_plain", "",
	  .truncation = TRUNCATION_NONE },
	{ "the start of a thread", "plain", "0", "0", "in_thread", "in_thread",
	  .truncation = TRUNCATION_NONE },

#define CHAIN .guessed = true, .walked = true
	{ "a chain to the entry", "plain", "0", "0", "in_main in_start in_plain",
	  "in_main in_start", .truncation = TRUNCATION_NONE, CHAIN },
	{ "a chain to main", "plain", "0", "0", "in_main 1", "in_main",
	  .truncation = TRUNCATION_NONE, CHAIN },
	{ "a chain that stops short", "plain", "0", "0", "in_plain", "in_plain",
	  .truncation = TRUNCATION_FRAME_POINTERS, CHAIN },
	{ "a chain that strays", "plain", "0", "0", "not_after_call in_start", "",
	  .truncation = TRUNCATION_FRAME_POINTERS, CHAIN },
	{ "a chain that was cut", "plain", "0", "0", "in_plain", "in_plain",
	  .truncation = TRUNCATION_DEPTH_LIMIT, CHAIN, .capped = true },
	{ "a chain from no mapping", "0x30000000", "0", "0", "in_start", "",
	  .truncation = TRUNCATION_NO_MAPPING, CHAIN },
};

static struct code_location locate(void *binary, uint64_t address)
{
	if (binary_is_code(binary, address))
		return (struct code_location){ CODE_BINARY, binary, .elf_vaddr = address };
	if (address - JIT < KIB)
		return (struct code_location){ .kind = CODE_ANONYMOUS };
	return (struct code_location){ .kind = address - GONE < KIB ? CODE_FILE_GONE
								    : CODE_UNMAPPED };
}

static uint64_t value_of(const char *word)
{
	if (*word == '@')
		return STACK + 8 * strtoull(word + 1, NULL, 0);
	if (*word == '-')
		return UINT64_MAX;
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

static size_t split_at_holes(const uint64_t *words, size_t count, struct stack_piece *pieces)
{
	size_t piece_count = 0;

	for (size_t i = 0; i < count; i++) {
		if (words[i] == UINT64_MAX)
			continue;
		if (i == 0 || words[i - 1] == UINT64_MAX)
			pieces[piece_count++] = (struct stack_piece){ STACK + 8 * i, 0,
								      (const uint8_t *)&words[i] };
		pieces[piece_count - 1].size += 8;
	}
	return piece_count;
}

static void check_walk(struct unwinder *unwinder, struct binary *binary,
		       const struct walk_case *row)
{
	uint64_t chain[1 + MAX_WORDS] = { value_of(row->pc) }, callers[MAX_WORDS];
	size_t word_count = parse_words(row->stack, chain + 1);
	size_t caller_count = parse_words(row->callers, callers);
	struct stack_piece pieces[MAX_WORDS];
	struct sample sample = {
		.user_stack = row->walked ? USER_STACK_WALKED : USER_STACK_COPIED,
		.user_frames = { chain, word_count + 1, .cut = row->capped },
		.registers = { value_of(row->rax), [6] = value_of(row->rbp), STACK, [16] = *chain },
		.capped = row->capped,
		.pieces = pieces,
		.piece_count = split_at_holes(chain + 1, word_count, pieces),
	};

	/* The second time, from the cache. */
	for (int round = 0; round < 2; round++) {
		struct user_stack_trace got = unwinder_walk(
			unwinder, &sample, &(struct code_map){ locate, .context = binary }, NULL);

		if (got.count != caller_count + 1 || got.truncation != row->truncation ||
		    got.guessed != row->guessed)
			fail_msg("%s: %zu frames, truncation %d, guessed %d", row->name, got.count,
				 got.truncation, got.guessed);
		assert_int_equal(got.frames[0].address, chain[0]);
		for (size_t i = 0; i < caller_count; i++)
			assert_int_equal(got.frames[i + 1].address, callers[i] - 1);
	}
}

static struct binary *build(void)
{
	scratch_write("a.s", source);
	run_command("gcc -nostdlib -static a.s -o a 2>/dev/null");
	return fixture_open("a");
}

static void walks(void **state)
{
	AUTO(binary_free) struct binary *binary = build();
	AUTO(unwinder_free) struct unwinder *unwinder = unwinder_new();

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		check_walk(unwinder, binary, &cases[i]);
}

static struct user_stack_trace walk_words(struct unwinder *unwinder, struct binary *binary,
					  uint64_t pc, const uint64_t *words, size_t count)
{
	struct stack_piece piece = { STACK, count * 8, (const uint8_t *)words };
	struct sample sample = { .user_stack = USER_STACK_COPIED,
				 .registers = { [6] = words[count - 1], STACK, [16] = pc },
				 .pieces = &piece,
				 .piece_count = 1 };

	return unwinder_walk(unwinder, &sample, &(struct code_map){ locate, .context = binary },
			     NULL);
}

static void recursion_is_complete_up_to_the_limit(void **state)
{
	AUTO(binary_free) struct binary *binary = build();
	AUTO(unwinder_free) struct unwinder *unwinder = unwinder_new();
	static uint64_t words[UNWIND_MAX_FRAMES];
	uint64_t pc = value_of("in_plain");

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		words[i] = pc;
	words[ARRAY_SIZE(words) - 1] = value_of("in_start");

	struct user_stack_trace got =
		walk_words(unwinder, binary, pc, words + 1, ARRAY_SIZE(words) - 1);
	assert_int_equal(got.count, UNWIND_MAX_FRAMES);
	assert_int_equal(got.truncation, TRUNCATION_NONE);

	got = walk_words(unwinder, binary, pc, words, ARRAY_SIZE(words));
	assert_int_equal(got.count, UNWIND_MAX_FRAMES);
	assert_int_equal(got.truncation, TRUNCATION_DEPTH_LIMIT);
}

static void a_missing_file_is_not_remembered(void **state)
{
	const char *path = fixture_library("/libc.so");
	AUTO(foreign_file_release) struct foreign_file *file = fixture_file(path);
	AUTO(foreign_file_release) struct foreign_file *twin = fixture_file(path);
	AUTO(unwinder_free) struct unwinder *unwinder = unwinder_new();
	AUTO(binary_free) struct binary *binary = NULL;
	AUTO(free) char *exports = xasprintf("-D --without-symbol-versions %s", path);
	uint64_t pc = fixture_symbol(exports, "getpid");
	const uint64_t words[] = { JIT + 1 };

	assert_int_equal(binary_open(file, &binary), 0);
	foreign_file_close(file);
	assert_int_equal(walk_words(unwinder, binary, pc, words, 1).truncation,
			 TRUNCATION_FILE_GONE);
	foreign_file_adopt(file, twin);
	assert_int_equal(walk_words(unwinder, binary, pc, words, 1).count, 2);
}

static void survives_random_stacks(void **state)
{
	AUTO(binary_free) struct binary *binary = fixture_open(fixture_library("/libc.so"));
	AUTO(unwinder_free) struct unwinder *unwinder = unwinder_new();
	uint64_t seed = 1, words[64];
	size_t callers = 0;

	for (int round = 0; round < 20000; round++) {
		for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
			uint64_t random = next_random(&seed);
			const uint64_t kinds[] = { random, STACK + random % 512, random % (2 * MIB),
						   random % (2 * MIB) };

			words[i] = kinds[next_random(&seed) % ARRAY_SIZE(kinds)];
		}

		uint64_t pc = next_random(&seed) % (2 * MIB);
		callers += walk_words(unwinder, binary, pc, words, ARRAY_SIZE(words)).count - 1;
	}
	assert_in_range(callers, 1000, SIZE_MAX);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCRATCH_TEST(walks),
		SCRATCH_TEST(recursion_is_complete_up_to_the_limit),
		cmocka_unit_test(a_missing_file_is_not_remembered),
		cmocka_unit_test(survives_random_stacks),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

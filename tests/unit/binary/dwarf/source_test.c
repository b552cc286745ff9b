#include "binary/dwarf/source.h"

#include <errno.h>
#include <limits.h>

#include "binary/fixture.h"

#define TEXT_BYTES (64 * KIB)
#define C_SOURCES "$TREE/src/unwind/x86/decode.c $TREE/src/binary/cfi/program.c"
#define C_FLAGS " -O2 -fPIC -shared -D_GNU_SOURCE -I$TREE/src -o program " C_SOURCES
#define CXX_FLAGS " -O2 -fPIC -shared -o program words.cc"

/* The oracle reads the same code with whole DWARF. */
#define SPLIT(command) command " && mv program plain && " command " -gsplit-dwarf"
#define PACKED(command, tool) SPLIT(command) " && " tool " -e program -o program.dwp && rm *.dwo"

#define BINUTILS "addr2line"
#define LLVM "llvm-addr2line"

static const char words[] =
	"#include <algorithm>\n#include <map>\n#include <vector>\n"
	"namespace shop { int rank(std::vector<int> &v, std::map<int, int> &m) {\n"
	"  for (int x : v) m[x]++;\n"
	"  std::sort(v.begin(), v.end(), [&](int a, int b) { return m[a] < m[b]; });\n"
	"  return v.front(); } }\n";

struct build {
	const char *name, *command, *oracle;
};

/* Each leaves `program`. The oracle reads `plain` instead, if that is there. */
static const struct build builds[] = {
	{ "gcc, DWARF 4", "gcc -gdwarf-4" C_FLAGS, BINUTILS },
	{ "gcc, DWARF 5", "gcc -gdwarf-5" C_FLAGS, BINUTILS },
	{ "gcc, 64-bit DWARF", "gcc -g -gdwarf64" C_FLAGS, LLVM },
	{ "gcc, 32-bit code",
	  "gcc -g -m32 -nostdlib -idirafter /usr/include/x86_64-linux-gnu" C_FLAGS, BINUTILS },
	{ "gcc, LTO", "gcc -g -flto" C_FLAGS, LLVM },
	{ "gcc, zlib", "gcc -g -gz" C_FLAGS, BINUTILS },
	{ "gcc, zstd",
	  "gcc -g" C_FLAGS " && cp program plain && objcopy --compress-debug-sections=zstd program",
	  BINUTILS },
	{ "gcc, dwz",
	  "gcc -g" C_FLAGS " && cp program plain && cp program twin && dwz -m alt program twin",
	  BINUTILS },
	{ "g++", "g++ -g" CXX_FLAGS, LLVM },
	{ "clang, DWARF 4", "clang -gdwarf-4" C_FLAGS, BINUTILS },
	{ "clang, DWARF 5", "clang -gdwarf-5" C_FLAGS, LLVM },
	{ "clang++, DWARF 4", "clang++ -gdwarf-4" CXX_FLAGS, BINUTILS },
	{ "clang++, DWARF 5", "clang++ -gdwarf-5" CXX_FLAGS, LLVM },
	{ "gcc, split DWARF 4", SPLIT("gcc -gdwarf-4" C_FLAGS), BINUTILS },
	{ "gcc, split DWARF 5, zlib", SPLIT("gcc -gdwarf-5 -gz" C_FLAGS), BINUTILS },
	{ "g++, split with units of types", SPLIT("g++ -g -fdebug-types-section" CXX_FLAGS), LLVM },
	{ "gcc, package of DWARF 4", PACKED("gcc -gdwarf-4" C_FLAGS, "dwp"), BINUTILS },
	{ "clang, package of DWARF 5", PACKED("clang -gdwarf-5" C_FLAGS, "llvm-dwp"), LLVM },
};

struct subject {
	struct elf_image elf, alt;
	struct dwarf_source *source;
};

static void open_image(struct elf_image *elf, const char *path)
{
	AUTO(foreign_file_release) struct foreign_file *file = fixture_file(path);

	assert_int_equal(elf_image_init(elf, file), 0);
}

static int search_here(struct split_finder *finder, const struct split_wish *wish)
{
	const char *path = wish->name ?: "program.dwp";

	if (access(path, F_OK) < 0)
		return -ENOENT;

	AUTO(foreign_file_release) struct foreign_file *file = fixture_file(path);
	return wish->offer(wish->context, file);
}

static void fail_if_missed(struct split_finder *finder, const struct split_wish *wish, int rc)
{
	fail_msg("%s: %s", wish->name ?: "the package", strerror(-rc));
}

static void subject_init(struct subject *subject)
{
	bool has_alt = access("alt", F_OK) == 0;

	*subject = (struct subject){ 0 };
	open_image(&subject->elf, "program");
	if (has_alt)
		open_image(&subject->alt, "alt");
	subject->source = dwarf_source_open(&subject->elf, has_alt ? &subject->alt : NULL);
	assert_non_null(subject->source);
}

static void subject_done(struct subject *subject)
{
	dwarf_source_free(subject->source);
	elf_image_done(&subject->elf);
	if (subject->alt.file)
		elf_image_done(&subject->alt);
}

static char *next_line(FILE *oracle, char *line)
{
	if (!fgets(line, TEXT_BYTES, oracle))
		line[0] = '\0';
	line[strcspn(line, "\n")] = '\0';
	return line;
}

/* Returns the number of frames, and leaves the next address in line. */
static size_t compare_address(struct dwarf_source *source, FILE *oracle, char *line)
{
	struct source_frame frames[SOURCE_MAX_FRAMES];
	uint64_t address = strtoull(line, NULL, 16);
	size_t count = dwarf_source_at(source, address, frames), at = 0;

	for (; next_line(oracle, line)[0] && strncmp(line, "0x", 2) != 0; at++) {
		struct source_frame frame = at < count ? frames[at] : (struct source_frame){ 0 };
		const char *function = frame.function ? frame.function : "??";

		/* For the outermost they may give the symbol instead, such as "f.part.0". */
		if (at + 1 < count && strcmp(line, function) != 0)
			fail_msg("%#" PRIx64 ": %s, not %s", address, function, line);

		char *colon = strrchr(next_line(oracle, line), ':');
		*colon = '\0';
		if (strtoul(colon + 1, NULL, 10) != frame.line ||
		    (frame.line && strcmp(line, frame.file) != 0))
			fail_msg("%#" PRIx64 ": %s:%u, not %s:%s", address, frame.file, frame.line,
				 line, colon + 1);
	}
	assert_int_equal(at, MAX(count, 1));
	return count;
}

/* A comparison's state is its build, so its scratch directory is kept here. */
static void *directory;

static int enter_directory(void **state)
{
	return scratch_enter(&directory);
}

static int leave_directory(void **state)
{
	return scratch_leave(&directory);
}

static void agrees_with_addr2line(void **state)
{
	const struct build *build = *state;
	struct split_finder finder = { .search = search_here, .missed = fail_if_missed };
	struct subject subject;
	size_t known = 0, inlined = 0;
	char line[TEXT_BYTES];

	scratch_write("words.cc", words);
	run_command("%s", build->command);
	subject_init(&subject);
	dwarf_source_set_finder(subject.source, &finder);

	/* Every byte of every function, but not the padding between them. */
	AUTO(pclose)
	FILE *oracle = command_output(
		"nm -S -t d program | awk '$3 ~ /^[tTW]$/ { for (i = 0; i < $2 + 0; i++) "
		"printf \"0x%%x\\n\", $1 + i }' | %s -afi -e %s",
		build->oracle, access("plain", F_OK) == 0 ? "plain" : "program");

	for (next_line(oracle, line); line[0];) {
		size_t count = compare_address(subject.source, oracle, line);

		known += count > 0;
		inlined += count > 1;
	}
	assert_in_range(known, 2000, SIZE_MAX);
	assert_in_range(inlined, 1000, SIZE_MAX);
	subject_done(&subject);
}

static void a_dropped_function_does_not_cover_real_code(void **state)
{
	struct source_frame frames[SOURCE_MAX_FRAMES];
	struct subject subject;

	scratch_write("gc.c", "volatile int sink;\nint main(void) { return sink; }\n"
			      "void dropped(void) {\n");
	run_command("seq -f 'sink = %%g;' 3000 >>gc.c && echo } >>gc.c && "
		    "gcc -O1 -g -fPIE -pie -ffunction-sections -Wl,--gc-sections gc.c -o program");
	subject_init(&subject);
	assert_int_equal(
		dwarf_source_at(subject.source, fixture_symbol("program", "_start"), frames), 0);

	uint64_t main_vaddr = fixture_symbol("program", "main");
	for (uint64_t at = main_vaddr; at < main_vaddr + 7; at++) {
		assert_int_equal(dwarf_source_at(subject.source, at, frames), 1);
		assert_string_equal(frames[0].function, "main");
		assert_int_equal(frames[0].line, 2);
	}
	subject_done(&subject);
}

static void a_chain_that_is_too_long_keeps_its_outer_frames(void **state)
{
	struct source_frame frames[SOURCE_MAX_FRAMES];
	struct subject subject;

	/* fN is on line N. */
	scratch_write("deep.c", "I f1(void) { __asm__(\"spot: nop\"); }\n");
	run_command(
		"seq 2 149 | awk '{ print \"I f\" $1 \"(void) { f\" $1 - 1 \"(); }\" }' >>deep.c && "
		"echo 'void f150(void) { f149(); }' >>deep.c && gcc -g -shared deep.c -o program "
		"'-DI=static inline __attribute__((always_inline)) void'");
	subject_init(&subject);
	assert_int_equal(dwarf_source_at(subject.source, fixture_symbol("program", "spot"), frames),
			 SOURCE_MAX_FRAMES);
	assert_string_equal(frames[SOURCE_MAX_FRAMES - 1].function, "f150");
	for (size_t i = 0; i < SOURCE_MAX_FRAMES; i++)
		assert_int_equal(frames[i].line, strtoul(frames[i].function + 1, NULL, 10));
	subject_done(&subject);
}

/* A hang is ended by the alarm. */
static void libdw_opens_no_file(void **state)
{
	static const char *const commands[] = {
		"gcc -g" C_FLAGS
		" && cp program twin && dwz -m $PWD/shared program twin && rm shared && mkfifo shared",
		"gcc -gdwarf-4 -gsplit-dwarf" C_FLAGS
		" && for f in *.dwo; do rm $f && mkfifo $f; done",
		"rm *.dwo && gcc -gdwarf-5 -gsplit-dwarf" C_FLAGS
		" && for f in *.dwo; do rm $f && mkfifo $f; done",
	};
	struct source_frame frames[SOURCE_MAX_FRAMES];

	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		struct subject subject;
		size_t known = 0;

		run_command("%s", commands[i]);
		alarm(60);
		subject_init(&subject);
		for (uint64_t at = 0; at < 64 * KIB; at++)
			known += dwarf_source_at(subject.source, at, frames) > 0;
		alarm(0);
		assert_int_equal(known > 0, i == 0);
		subject_done(&subject);
	}
}

static void a_shared_file_may_hold_only_strings(void **state)
{
	struct source_frame frames[SOURCE_MAX_FRAMES];
	struct subject subject;

	scratch_write("one.c", "int the_shared_name(long a) { return a + 1; }\n");
	scratch_write("two.c", "int the_shared_name(int a) { return a; }\n");
	run_command(
		"gcc -g -shared one.c -o program && gcc -g -shared two.c -o twin && "
		"dwz -m alt program twin && test -f alt && ! readelf -S alt | grep -q debug_info");
	subject_init(&subject);
	assert_int_equal(dwarf_source_at(subject.source,
					 fixture_symbol("program", "the_shared_name"), frames),
			 1);
	assert_string_equal(frames[0].function, "the_shared_name");
	subject_done(&subject);
}

static void survives_damage(void **state)
{
	static const char *const sections[] = { ".debug_info", ".debug_abbrev", ".debug_line",
						".debug_rnglists" };
	struct source_frame frames[SOURCE_MAX_FRAMES];
	struct elf_image whole;
	uint64_t random = 1;

	run_command("gcc -gdwarf-5" C_FLAGS);
	open_image(&whole, "program");

	struct cursor bytes = foreign_file_read(whole.file, 0, foreign_file_size(whole.file));
	const GElf_Shdr *text = elf_image_section(&whole, ".text");

	for (size_t round = 0; round < 400; round++) {
		const GElf_Shdr *section =
			elf_image_section(&whole, sections[round % ARRAY_SIZE(sections)]);
		AUTO(free) uint8_t *copy = xmemdup(bytes.pos, bytes.left);
		uint64_t reach = round % 3 ? section->sh_size : 64;
		struct elf_image elf;

		for (int i = 0; i < 4; i++)
			copy[section->sh_offset + next_random(&random) % reach] =
				(uint8_t)next_random(&random);

		AUTO(foreign_file_release)
		struct foreign_file *file = foreign_file_from_memory(copy, bytes.left);
		assert_int_equal(elf_image_init(&elf, file), 0);

		struct dwarf_source *source = dwarf_source_open(&elf, NULL);
		for (uint64_t at = 0; at < text->sh_size; at += 61)
			dwarf_source_at(source, text->sh_addr + at, frames);
		assert_in_range(dwarf_source_memory_bytes(source), 1, 8 * MIB);
		dwarf_source_free(source);
		elf_image_done(&elf);
	}
	elf_image_done(&whole);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCRATCH_TEST(a_dropped_function_does_not_cover_real_code),
		SCRATCH_TEST(a_chain_that_is_too_long_keeps_its_outer_frames),
		SCRATCH_TEST(libdw_opens_no_file),
		SCRATCH_TEST(a_shared_file_may_hold_only_strings),
		SCRATCH_TEST(survives_damage),
	};
	struct CMUnitTest comparisons[ARRAY_SIZE(builds)];
	char tree[PATH_MAX];

	if (!getcwd(tree, sizeof(tree)) || setenv("TREE", tree, 1) < 0)
		return 1;
	for (size_t i = 0; i < ARRAY_SIZE(builds); i++)
		comparisons[i] = (struct CMUnitTest){ .name = builds[i].name,
						      .test_func = agrees_with_addr2line,
						      .setup_func = enter_directory,
						      .teardown_func = leave_directory,
						      .initial_state = (void *)&builds[i] };
	return cmocka_run_group_tests(tests, NULL, NULL) +
	       cmocka_run_group_tests(comparisons, NULL, NULL);
}

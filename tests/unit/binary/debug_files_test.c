#include <errno.h>

#include "binary/fixture.h"

/* The padding keeps the tables away from the headers, which are read at once. */
static const char source[] = "struct shared { long a, b, c, d, e, f, g, h; } shared;\n"
			     "static int hidden(void) { return VALUE; }\n"
			     "int shown(void) { return hidden(); }\n"
			     "__asm__(\".section .debug_pad\\n.skip 100000\\n.text\");\n";

#define SPLIT "objcopy --only-keep-debug a a.debug && strip -o b a"
#define LINK SPLIT " && objcopy --add-gnu-debuglink=a.debug b"
#define ONE_ID "-Wl,--build-id=0x00c0ffee"
#define NO_ID "-Wl,--build-id=none"

static void compile(const char *name, const char *value, const char *flags)
{
	scratch_write("a.c", source);
	run_command("gcc -g -shared -fPIC -nostdlib -fno-asynchronous-unwind-tables "
		    "-Wl,--build-id '-DVALUE=%s' %s a.c -o %s",
		    value, flags, name);
}

static bool offer(struct binary *binary, bool for_source, const char *path)
{
	AUTO(foreign_file_release) struct foreign_file *file = fixture_file(path);
	struct debug_wish wish;

	assert_true(binary_wants_debug_file(binary, for_source, &wish));
	return binary_offer_debug_file(binary, file) == 0;
}

static const char *name_at(struct binary *binary, const char *symbol)
{
	return binary_function_at(binary, fixture_symbol("a", symbol) + 1).name ?: "";
}

static const struct offer_case {
	const char *name, *flags, *split;
	const char *offered, *other_value; /* "other" is a second build */
	bool is_accepted;
} offer_cases[] = {
	{ "by build id", "", SPLIT, "a.debug", .is_accepted = true },
	{ "32 bits", "-m32", SPLIT, "a.debug", .is_accepted = true },
	{ "the unstripped file", "", SPLIT, "a", .is_accepted = true },
	{ "by checksum", NO_ID, LINK, "a.debug", .is_accepted = true },
	{ "zlib", "", SPLIT " && objcopy --compress-debug-sections=zlib a.debug", "a.debug",
	  .is_accepted = true },
	{ "another id", "", LINK, "other", "2", false },
	{ "another checksum", NO_ID, LINK, "other", "2", false },
	{ "the same id on other code", ONE_ID, SPLIT, "other", "shared.a + shared.b", false },
	{ "the binary itself", "", LINK, "b", NULL, false },
	{ "no ELF file", "", LINK, "a.c", NULL, false },
	{ "cut short", "", LINK " && truncate -s 4096 a.debug", "a.debug", NULL, false },
};

static void judges_offers(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(offer_cases); i++) {
		const struct offer_case *row = &offer_cases[i];

		compile("a", "1", row->flags);
		if (row->other_value)
			compile("other", row->other_value, row->flags);
		run_command("%s", row->split);

		AUTO(binary_free) struct binary *binary = fixture_open("b");
		struct cfi_row rules;

		assert_string_equal(name_at(binary, "hidden"), "");
		if (offer(binary, false, row->offered) != row->is_accepted)
			fail_msg("%s: misjudged", row->name);
		assert_string_equal(name_at(binary, "hidden"), row->is_accepted ? "hidden" : "");
		assert_string_equal(name_at(binary, "shown"), "shown");
		assert_int_equal(binary_cfi_at(binary, fixture_symbol("a", "hidden"), &rules),
				 row->is_accepted ? 0 : -ENOENT);
	}
}

static void wants_only_what_would_add(void **state)
{
	compile("a", "1", ONE_ID);
	run_command(LINK " && strip -g -o c a");

	AUTO(binary_free) struct binary *whole = fixture_open("a");
	AUTO(binary_free) struct binary *stripped = fixture_open("b");
	AUTO(binary_free) struct binary *with_symbols = fixture_open("c");
	struct debug_wish wish;

	assert_false(binary_wants_debug_file(whole, true, &wish));
	assert_false(binary_wants_debug_file(with_symbols, false, &wish));
	assert_true(binary_wants_debug_file(with_symbols, true, &wish));
	assert_true(binary_wants_debug_file(stripped, false, &wish));
	assert_string_equal(wish.build_id, "00c0ffee");
	assert_string_equal(wish.link, "a.debug");
	assert_true(offer(stripped, true, "a.debug"));
	assert_false(binary_wants_debug_file(stripped, true, &wish));
}

static void asks_for_the_alt_file_next(void **state)
{
	static const char *const forms[] = { "", "--dwarf-5" };

	for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
		compile("a", "1", "-Dshared=first");
		compile("other", "1", "-Dshared=second");
		run_command("for f in a other; do objcopy -R .debug_pad $f && cp $f twin && "
			    "dwz %s -m $f.alt $f twin || exit; done && " SPLIT,
			    forms[i]);

		AUTO(binary_free) struct binary *binary = fixture_open("b");
		struct debug_wish wish;

		assert_true(offer(binary, true, "a.debug"));
		assert_false(binary_wants_debug_file(binary, false, &wish));
		assert_true(binary_wants_debug_file(binary, true, &wish));
		assert_string_equal(wish.link, "a.alt");
		assert_false(offer(binary, true, "other.alt"));
		assert_false(offer(binary, true, "a.debug"));
		assert_true(offer(binary, true, "a.alt"));
		assert_false(binary_wants_debug_file(binary, true, &wish));
	}
}

static void accounts_for_the_debug_file(void **state)
{
	/* Enough symbols that most lie far from the section headers. */
	scratch_write("more.s", ".altmacro\n .macro label n\n filler\\n: nop\n .endm\n i = 0\n"
				".rept 9000\n label %i\n i = i + 1\n .endr\n"
				".section .note.GNU-stack\n");
	compile("a", "1", "more.s");
	run_command(SPLIT);

	AUTO(binary_free) struct binary *binary = fixture_open("b");
	AUTO(foreign_file_release) struct foreign_file *file = fixture_file("a.debug");
	AUTO(foreign_file_release) struct foreign_file *twin = fixture_file("a.debug");
	size_t before = binary_memory_bytes(binary);

	assert_true(binary_wants_debug_file(binary, false, &(struct debug_wish){ 0 }));
	assert_int_equal(binary_offer_debug_file(binary, file), 0);
	assert_true(binary_memory_bytes(binary) >= before + foreign_file_memory_bytes(file));

	READ_SCOPE(reads);
	foreign_file_close(file);
	assert_string_equal(name_at(binary, "hidden"), "");
	assert_int_not_equal(reads.rc, 0);
	foreign_file_adopt(file, twin);
	assert_string_equal(name_at(binary, "hidden"), "hidden");
}

static void a_huge_file_is_not_checksummed(void **state)
{
	compile("a", "1", NO_ID);
	run_command(LINK " && truncate -s 1G a.debug");

	AUTO(binary_free) struct binary *binary = fixture_open("b");
	assert_false(binary_is_over_limits(binary));
	assert_false(offer(binary, false, "a.debug"));
	assert_true(binary_is_over_limits(binary));
}

static void reads_mini_debug_info(void **state)
{
	static const struct {
		const char *packing, *want;
		bool is_over_limits;
	} cases[] = {
		{ "xz <mini", "hidden", false },
		{ "xz <mini | head -c 200", "", false },
		{ "xz <a.c", "", false },
		{ "(cat mini; head -c 65M /dev/zero) | xz -0", "", true },
	};

	compile("a", "1", "");
	run_command(SPLIT " && objcopy -S --keep-symbol=hidden a.debug mini");
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		run_command("%s >packed && objcopy --add-section .gnu_debugdata=packed b c",
			    cases[i].packing);

		AUTO(binary_free) struct binary *binary = fixture_open("c");
		assert_string_equal(name_at(binary, "hidden"), cases[i].want);
		assert_string_equal(name_at(binary, "shown"), "shown");
		assert_int_equal(binary_is_over_limits(binary), cases[i].is_over_limits);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCRATCH_TEST(judges_offers),
		SCRATCH_TEST(wants_only_what_would_add),
		SCRATCH_TEST(asks_for_the_alt_file_next),
		SCRATCH_TEST(accounts_for_the_debug_file),
		SCRATCH_TEST(a_huge_file_is_not_checksummed),
		SCRATCH_TEST(reads_mini_debug_info),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

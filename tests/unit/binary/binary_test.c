#include <errno.h>
#include <fcntl.h>

#include "binary/fixture.h"

static const char source[] =
	".macro function name\n .type \\name, @function\n \\name: .cfi_startproc\n .skip 8\n"
	".cfi_endproc\n .size \\name, 8\n .endm\n"
	".globl small, __libc_write, unsized, bare, outer, chosen\n"
	"function small\n"
	"function hidden\n"
	".skip 8\n"
	".weak write\n .set write, __libc_write\n .set w, __libc_write\n function __libc_write\n"
	".set __GI_copy, copy\n function copy\n"
	".set __GI_move, __move_unaligned\n function __move_unaligned\n"
	"unsized: .cfi_startproc\n .skip 8\n .cfi_endproc\n"
	".cfi_startproc\n .skip 8\n .cfi_endproc\n .skip 8\n"
	"bare: .skip 8\n"
	"\"$x\": .skip 8\n"
	".type outer, @function\n outer: .skip 4\n inner: .skip 4\n .size outer, 8\n .skip 8\n"
	".type chosen, @gnu_indirect_function\n chosen: .skip 8\n .size chosen, 8\n"
	"last: .skip 8\n"
	".section .other, \"ax\"\n .skip 64\n";

#define STRIP "strip b"
#define NO_SECTIONS "dd if=/dev/zero of=b bs=1 seek=40 count=8 conv=notrunc status=none"

/* Addresses count from the symbol `from`. */
static const struct name_case {
	const char *name, *change, *from;
	uint64_t offset;
	const char *want;
	uint64_t want_start;
} name_cases[] = {
	{ "the last byte of a function", "true", "small", 7, "small", 0 },
	{ "a local function", "true", "hidden", 3, "hidden", 0 },
	{ "padding has no name", "true", "hidden", 9, NULL, 9 },
	{ "the public alias", "true", "write", 1, "write", 0 },
	{ "the plain one of two local aliases", "true", "copy", 1, "copy", 0 },
	{ "not glibc's internal alias", "true", "__GI_move", 1, "__move_unaligned", 0 },
	{ "a mapping symbol is no name", "true", "bare", 9, NULL, 9 },
	{ "a label covers its FDE", "true", "unsized", 7, "unsized", 0 },
	{ "but not the next FDE", "true", "unsized", 10, NULL, 8 },
	{ "nor what follows that", "true", "unsized", 18, NULL, 18 },
	{ "a label reaches the next symbol", "true", "bare", 7, "bare", 0 },
	{ "but not the next section", "true", "last", 40, NULL, 40 },
	{ "a label inside a function", "true", "outer", 6, "outer", 0 },
	{ "ends with the function", "true", "outer", 9, NULL, 9 },
	{ "an IFUNC", "true", "chosen", 2, "chosen", 0 },
	{ "stripped: exported", STRIP, "write", 1, "write", 0 },
	{ "stripped: not the neighbour", STRIP, "hidden", 3, NULL, 0 },
	{ "stripped: a label covers its FDE", STRIP, "unsized", 7, "unsized", 0 },
	{ "stripped: a label alone says little", STRIP, "bare", 7, NULL, 7 },
	{ "likewise without local symbols", "strip -x b", "bare", 7, NULL, 7 },
	{ "no sections: exported", NO_SECTIONS, "outer", 2, "outer", 0 },
	{ "no sections: not the neighbour", NO_SECTIONS, "hidden", 3, NULL, 0 },
};

static void check_names(const char *flags)
{
	scratch_write("a.s", source);
	run_command("gcc -shared -nostdlib %s a.s -o a", flags);
	for (const struct name_case *row = name_cases; row < name_cases + ARRAY_SIZE(name_cases);
	     row++) {
		bool is_narrow_header = strstr(flags, "-m32") && strstr(row->change, "seek=40");

		run_command("cp a b && %s%s", row->change,
			    is_narrow_header ? " seek=32 count=4" : "");

		AUTO(binary_free) struct binary *binary = fixture_open("b");
		uint64_t from = fixture_symbol("a", row->from);
		struct binary_function got = binary_function_at(binary, from + row->offset);

		if (strcmp(got.name ?: "", row->want ?: "") != 0 ||
		    got.start_vaddr != from + row->want_start)
			fail_msg("%s (%s): %s at %+" PRId64, row->name, flags,
				 got.name ?: "no name", (int64_t)(got.start_vaddr - from));
	}
}

static void names_functions(void **state)
{
	check_names("-Wl,--hash-style=gnu");
	check_names("-Wl,--hash-style=sysv");
	check_names("-m32");
}

static uint64_t offset_of_text(const char *path, const char *text)
{
	AUTO(foreign_file_release) struct foreign_file *file = fixture_file(path);
	struct cursor all = foreign_file_read(file, 0, foreign_file_size(file));
	const uint8_t *found = memmem(all.pos, all.left, text, strlen(text));

	assert_non_null(found);
	return (uint64_t)(found - all.pos);
}

static void maps_offsets_for_each_linker(void **state)
{
	static const char *const linkers[] = { "bfd", "gold", "lld", "mold" };
	static const char *const layouts[] = { "-pie", "-no-pie", "-static" };

	scratch_write("a.c", "int main(void) { __asm__(\"mark: .ascii \\\"landmark\\\"\"); }");
	for (size_t i = 0; i < ARRAY_SIZE(linkers) * ARRAY_SIZE(layouts); i++) {
		const char *linker = linkers[i / ARRAY_SIZE(layouts)];

		if (i >= ARRAY_SIZE(layouts) &&
		    pclose(command_output("command -v ld.%s >/dev/null", linker)) != 0) {
			print_message("ld.%s is not installed\n", linker);
			continue;
		}
		run_command("gcc -fuse-ld=%s %s -Wl,--build-id=0x00c0ffee a.c -o a", linker,
			    layouts[i % ARRAY_SIZE(layouts)]);

		AUTO(binary_free) struct binary *binary = fixture_open("a");
		uint64_t elf_vaddr = 0;

		assert_true(binary_vaddr_of_offset(binary, offset_of_text("a", "landmark"),
						   &elf_vaddr));
		assert_int_equal(elf_vaddr, fixture_symbol("a", "mark"));
		assert_string_equal(binary_function_at(binary, elf_vaddr).name, "main");
		assert_string_equal(binary_build_id(binary), "00c0ffee");
		assert_int_equal(binary_entry_vaddr(binary), fixture_symbol("a", "_start"));
		assert_false(binary_vaddr_of_offset(binary, GIB, &elf_vaddr));
	}
}

static void a_library_has_no_entry_point(void **state)
{
	scratch_write("a.c", "int puts(const char *); void first(void) { puts(\"\"); }");
	run_command("gcc -shared -fPIC -Wl,-e,first,--build-id=none a.c -o a");

	AUTO(binary_free) struct binary *binary = fixture_open("a");
	assert_int_equal(binary_entry_vaddr(binary), 0);
	assert_null(binary_build_id(binary));
}

static void answers_again_once_the_file_is_back(void **state)
{
	/* The filler keeps the tables away from the headers, which are read at once. */
	scratch_write("a.s", ".globl _start\n .type _start, @function\n _start: .cfi_startproc\n"
			     ".skip 200000\n .cfi_endproc\n .size _start, 8\n"
			     ".altmacro\n .macro label n\n filler\\n:\n .endm\n i = 0\n"
			     ".rept 9000\n label %i\n i = i + 1\n .endr\n");
	run_command("gcc -nostdlib -static a.s -o a");

	AUTO(foreign_file_release) struct foreign_file *file = fixture_file("a");
	AUTO(foreign_file_release) struct foreign_file *twin = fixture_file("a");
	AUTO(foreign_file_release) struct foreign_file *closed = fixture_file("a");
	AUTO(binary_free) struct binary *binary = NULL;
	uint64_t start = fixture_symbol("a", "_start");
	struct cfi_row row;

	foreign_file_close(closed);
	assert_int_equal(binary_open(closed, &binary), -EIO);

	assert_int_equal(binary_open(file, &binary), 0);
	foreign_file_close(file);
	assert_null(binary_function_at(binary, start).name);
	assert_int_equal(binary_cfi_at(binary, start, &row), -EIO);

	foreign_file_adopt(file, twin);
	assert_string_equal(binary_function_at(binary, start).name, "_start");
	assert_int_equal(binary_cfi_at(binary, start, &row), 0);
}

static void refuses_other_files(void **state)
{
	static const char *const texts[] = {
		"",
		"\177ELF",
		"#!/bin/sh\n# long enough to hold an ELF file's header of either class\n",
	};

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		scratch_write("a", texts[i]);

		AUTO(foreign_file_release) struct foreign_file *file = fixture_file("a");
		struct binary *binary;
		assert_int_equal(binary_open(file, &binary), -ENOEXEC);
	}
}

/* Returns how many queries had an answer. */
static size_t query_damaged_copy(struct cursor original, uint64_t text_vaddr, uint64_t *seed)
{
	AUTO(free) uint8_t *bytes = xmemdup(original.pos, original.left);
	size_t size = next_random(seed) % 8 ? original.left : next_random(seed) % original.left;

	for (uint64_t count = next_random(seed) % 32; count; count--) {
		uint64_t random = next_random(seed);

		bytes[next_random(seed) % original.left] = random & 256 ? 0xff : (uint8_t)random;
	}

	AUTO(foreign_file_release)
	struct foreign_file *file = foreign_file_from_memory(bytes, size);
	AUTO(binary_free) struct binary *binary = NULL;
	size_t answers = 0;

	if (binary_open(file, &binary) < 0)
		return 0;
	binary_entry_vaddr(binary);
	for (uint64_t elf_vaddr = text_vaddr; elf_vaddr < text_vaddr + 128; elf_vaddr += 7) {
		struct cursor code = binary_code_from(binary, elf_vaddr, 8);
		struct cfi_row row;

		cursor_u64(&code);
		answers += strlen(binary_function_at(binary, elf_vaddr).name ?: "") > 0;
		answers += binary_cfi_at(binary, elf_vaddr, &row) == 0;
	}
	assert_in_range(binary_memory_bytes(binary), size, 128 * MIB);
	return answers;
}

static void read_code_is_let_go_and_read_again(void **state)
{
	struct foreign_file *opened;
	AUTO(binary_free) struct binary *binary = NULL;

	scratch_write("a.s", ".globl _start\n_start: .fill 1 << 20, 1, 0x55\n");
	run_command("gcc -nostdlib -static a.s -o b");
	assert_int_equal(foreign_file_new(open("b", O_RDONLY | O_CLOEXEC), &opened), 0);

	AUTO(foreign_file_release) struct foreign_file *file = opened;
	assert_int_equal(binary_open(file, &binary), 0);
	for (int turn = 0; turn < 2; turn++) {
		for (uint64_t at = 0; at < MIB; at += 4 * KIB) {
			struct cursor code =
				binary_code_from(binary, binary_entry_vaddr(binary) + at, 1);

			assert_int_equal(cursor_u8(&code), 0x55);
		}
		binary_trim(binary, TRIM_LARGE_PARTS);
		assert_true(binary_memory_bytes(binary) > MIB);
		binary_trim(binary, TRIM_ALL_PARTS);
		assert_true(binary_memory_bytes(binary) < MIB / 4);
	}
}

static void read_unwind_tables_are_let_go_and_read_again(void **state)
{
	const uint64_t count = 50000, function_bytes = 2;
	struct foreign_file *opened;
	AUTO(binary_free) struct binary *binary = NULL;

	scratch_write("a.s",
		      ".globl _start\n_start: .rept 50000\n.cfi_startproc\n.fill 2, 1, 0x90\n"
		      ".cfi_endproc\n.endr\n");
	run_command("gcc -nostdlib -static -Wl,--eh-frame-hdr a.s -o b");
	assert_int_equal(foreign_file_new(open("b", O_RDONLY | O_CLOEXEC), &opened), 0);

	AUTO(foreign_file_release) struct foreign_file *file = opened;
	assert_int_equal(binary_open(file, &binary), 0);
	for (int turn = 0; turn < 2; turn++) {
		struct cfi_row row;

		for (uint64_t i = 0; i < count; i += 100)
			assert_int_equal(
				binary_cfi_at(binary,
					      binary_entry_vaddr(binary) + i * function_bytes,
					      &row),
				0);
		binary_trim(binary, TRIM_LARGE_PARTS);
		assert_true(binary_memory_bytes(binary) > MIB);
		binary_trim(binary, TRIM_ALL_PARTS);
		assert_true(binary_memory_bytes(binary) < MIB / 4);
	}
}

static void read_names_are_let_go_and_read_again(void **state)
{
	const uint64_t count = 5000;
	struct foreign_file *opened;
	AUTO(binary_free) struct binary *binary = NULL;

	run_command("(echo '.globl _start; _start: nop'; seq -f 'f%%0300g: nop' %d) > a.s",
		    (int)count);
	run_command("gcc -nostdlib -static a.s -o b");
	assert_int_equal(foreign_file_new(open("b", O_RDONLY | O_CLOEXEC), &opened), 0);

	AUTO(foreign_file_release) struct foreign_file *file = opened;
	assert_int_equal(binary_open(file, &binary), 0);
	for (int turn = 0; turn < 2; turn++) {
		for (uint64_t i = 1; i <= count; i++) {
			AUTO(free) char *name = xasprintf("f%0300d", (int)i);

			assert_string_equal(
				binary_function_at(binary, binary_entry_vaddr(binary) + i).name,
				name);
		}
		assert_true(binary_memory_bytes(binary) > MIB);
		binary_trim(binary, TRIM_ALL_PARTS);
		assert_true(binary_memory_bytes(binary) < MIB / 2);
	}
}

static void survives_damage(void **state)
{
	static const struct {
		const char *arguments, *change;
	} builds[] = {
		{ "a.s", "true" },
		{ "a.s -m32", "true" },
		{ "a.s -Wl,--no-eh-frame-hdr", "true" },
		{ "a.s", NO_SECTIONS },
		{ "debug.s -gz=zlib", "true" },
	};
	uint64_t seed = 1;

	scratch_write("a.s", source);
	scratch_write("debug.s", ".cfi_sections .debug_frame\n.include \"a.s\"\n");
	for (size_t i = 0; i < ARRAY_SIZE(builds); i++) {
		run_command("gcc -shared -nostdlib -Wl,-z,max-page-size=16 %s -o a && cp a b && %s",
			    builds[i].arguments, builds[i].change);

		AUTO(foreign_file_release) struct foreign_file *file = fixture_file("b");
		struct cursor all = foreign_file_read(file, 0, foreign_file_size(file));
		uint64_t text_vaddr = fixture_symbol("a", "small");
		size_t answers = 0;

		for (int round = 0; round < 3000; round++)
			answers += query_damaged_copy(all, text_vaddr, &seed);
		assert_in_range(answers, 10000, SIZE_MAX);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCRATCH_TEST(names_functions),
		SCRATCH_TEST(maps_offsets_for_each_linker),
		SCRATCH_TEST(a_library_has_no_entry_point),
		SCRATCH_TEST(read_code_is_let_go_and_read_again),
		SCRATCH_TEST(read_unwind_tables_are_let_go_and_read_again),
		SCRATCH_TEST(read_names_are_let_go_and_read_again),
		SCRATCH_TEST(answers_again_once_the_file_is_back),
		SCRATCH_TEST(refuses_other_files),
		SCRATCH_TEST(survives_damage),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

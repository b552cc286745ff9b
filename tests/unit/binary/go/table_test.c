/* Go's table in a stripped file, against what Go's tools and binutils say of its original. */
#include "binary/go/table.h"

#include "binary/fixture.h"

#define GO "GOCACHE=%s/cache GOPATH=%s/path /usr/bin/go"
#define EVERY_NTH_INSTRUCTION "37"

static char *folder;

static int build_programs(void **state)
{
	folder = xstrdup("/tmp/hostprof-go-XXXXXX");
	assert_non_null(mkdtemp(folder));
	run_command("cd tests/workloads/go && CGO_ENABLED=0 " GO
		    " build -buildvcs=false -ldflags=-compressdwarf=false -o %s/full ./chains",
		    folder, folder, folder);
	/* The bare one loses its section headers: e_shoff, e_shnum and e_shstrndx. */
	run_command("cd %s && cp full bare && head -c 8 /dev/zero | dd of=bare bs=1 seek=40 "
		    "conv=notrunc status=none && head -c 4 /dev/zero | dd of=bare bs=1 seek=60 "
		    "conv=notrunc status=none",
		    folder);
	run_command("cd %s && " GO
		    " tool objdump full > code && awk '$2 ~ /^0x/ && $1 !~ /:-1$/ && "
		    "++n %% " EVERY_NTH_INSTRUCTION " == 0 { print $2 }' code > addresses",
		    folder, folder, folder);
	return 0;
}

static int remove_programs(void **state)
{
	run_command("rm -r %s", folder);
	free(folder);
	return 0;
}

static struct binary *open_bare(void)
{
	AUTO(free) char *path = xasprintf("%s/bare", folder);
	struct binary *binary = fixture_open(path);

	assert_non_null(binary_go_table(binary));
	return binary;
}

static bool next_line(FILE *file, char line[static 1024])
{
	if (!fgets(line, 1024, file))
		return false;
	line[strcspn(line, "\n")] = '\0';
	return true;
}

static void names_and_lines_agree_with_go_addr2line(void **state)
{
	AUTO(binary_free) struct binary *binary = open_bare();
	AUTO(pclose) FILE *addresses = command_output("cat %s/addresses", folder);
	AUTO(pclose)
	FILE *answers = command_output("cd %s && " GO " tool addr2line full < addresses", folder,
				       folder, folder);
	char address[1024], name[1024], place[1024];
	size_t checked = 0;

	for (; next_line(addresses, address); checked++) {
		struct source_frame frames[SOURCE_MAX_FRAMES];
		uint64_t elf_vaddr = strtoull(address, NULL, 16);

		assert_true(next_line(answers, name) && next_line(answers, place));
		assert_string_equal(binary_function_at(binary, elf_vaddr).name, name);

		size_t count = binary_source_at(binary, elf_vaddr, frames);
		assert_true(count > 0);
		assert_string_equal(frames[count - 1].function, name);

		AUTO(free) char *ours = xasprintf("%s:%u", frames[0].file, frames[0].line);
		assert_string_equal(ours, place);
	}
	assert_true(checked > 2000);
}

static void a_function_is_no_label_whatever_the_answer_held_before(void **state)
{
	AUTO(binary_free) struct binary *binary = open_bare();
	struct binary_function function = { .is_label = true };

	assert_true(go_table_function_at(binary_go_table(binary), binary_entry_vaddr(binary),
					 &function));
	assert_true(function.is_go);
	assert_false(function.is_label);
}

/* binutils reads the DWARF. It misnames the innermost of Go's frames, so callers are compared. */
static void inlined_calls_agree_with_dwarf(void **state)
{
	AUTO(binary_free) struct binary *binary = open_bare();
	AUTO(pclose)
	FILE *answers = command_output(
		"cd %s && addr2line -afip -e full < addresses | "
		"sed -E 's/^ .inlined by. //; s, at ([.]/(<))?, \\2,' | "
		"awk '/^0x/ { address = $1; depth = 0; next } { print address, ++depth, $0 }'",
		folder);
	size_t checked = 0;

	for (char line[1024]; next_line(answers, line); checked++) {
		struct source_frame frames[SOURCE_MAX_FRAMES];
		char *rest;
		size_t count = binary_source_at(binary, strtoull(line, &rest, 16), frames);
		size_t depth = strtoul(rest + 1, &rest, 10);

		assert_true(depth < count);

		AUTO(free)
		char *ours = xasprintf(" %s %s:%u", frames[depth].function, frames[depth].file,
				       frames[depth].line);
		assert_string_equal(ours, rest);
	}
	assert_true(checked > 500);
}

static void frame_sizes_agree_with_the_code(void **state)
{
	AUTO(binary_free) struct binary *binary = open_bare();
	/* The instruction after each function's first SUBQ from sp. Later releases push first. */
	AUTO(pclose)
	FILE *answers = command_output(
		"awk '/^TEXT/ { fresh = $3 ~ /go$/; pushed = 0 } "
		"size { print $2, size, pushed; size = 0 } fresh && $4 == \"PUSHQ\" { pushed += 8 } "
		"fresh && $4 == \"SUBQ\" && $6 == \"SP\" { size = substr($5, 2); fresh = 0 } "
		"$4 == \"ADDQ\" && $6 == \"SP\" || $4 == \"POPQ\" { fresh = 0 }' %s/code",
		folder);
	size_t checked = 0;

	for (char line[1024]; next_line(answers, line); checked++) {
		struct go_frame frame;
		char *rest;

		assert_true(go_table_frame_at(binary_go_table(binary), strtoull(line, &rest, 16),
					      &frame));

		long size = strtol(rest, &rest, 16);
		assert_int_equal(frame.sp_delta, size + strtol(rest + 1, NULL, 10));
	}
	assert_true(checked > 500);
}

static void names_come_again_after_the_table_is_let_go(void **state)
{
	AUTO(binary_free) struct binary *binary = open_bare();
	AUTO(pclose) FILE *addresses = command_output("cat %s/addresses", folder);
	uint64_t last_vaddr = 0;
	char line[1024];

	while (next_line(addresses, line)) {
		last_vaddr = strtoull(line, NULL, 16);
		binary_function_at(binary, last_vaddr);
	}

	AUTO(free) char *name = xstrdup(binary_function_at(binary, last_vaddr).name);
	size_t bytes = binary_memory_bytes(binary);

	binary_trim(binary, TRIM_ALL_PARTS);
	assert_true(binary_memory_bytes(binary) < bytes);
	assert_string_equal(binary_function_at(binary, last_vaddr).name, name);
}

static void other_files_have_no_table(void **state)
{
	AUTO(binary_free) struct binary *binary = fixture_open(fixture_library("libc.so"));

	assert_null(binary_go_table(binary));
}

/* As if a release had moved gofunc to that word of moduledata, and put types in its place. */
static struct binary *open_with_gofunc_at(int word)
{
	AUTO(free) char *path = xasprintf("%s/moved", folder);

	run_command(
		"cd %s && cp bare moved && "
		"at=$(nm full | awk '$3 == \"runtime.firstmoduledata\" { print $1 }') && "
		"set -- $(readelf -lW full | awk '$1 == \"LOAD\" && $7 == \"RW\" { print $2, $3 }') && "
		"at=$(((0x$at - $2 + $1) / 8)) && "
		"gofunc=$(nm full | awk '$3 ~ /^go[.:]func[.][*]$/ { print $1 }') && "
		"old=$(od -An -v -w8 -tx8 -j $((8 * at)) -N 336 bare | "
		"awk -v want=x$gofunc 'NR > 38 && \"x\" $1 == want { print NR - 1 }') && "
		"copy() { dd if=bare of=moved bs=8 count=1 skip=$((at + $1)) seek=$((at + $2)) "
		"conv=notrunc status=none; } && copy 35 $old && { [ %d = 0 ] || copy $old %d; }",
		folder, word, word);
	return fixture_open(path);
}

static void inline_trees_are_found_wherever_they_move_and_never_made_up(void **state)
{
	AUTO(binary_free) struct binary *original = open_bare();
	AUTO(binary_free) struct binary *moved = open_with_gofunc_at(43);
	AUTO(pclose) FILE *addresses = command_output("cat %s/addresses", folder);
	uint64_t inlined_vaddr = 0;

	for (char address[1024]; next_line(addresses, address);) {
		struct source_frame want[SOURCE_MAX_FRAMES], got[SOURCE_MAX_FRAMES];
		uint64_t elf_vaddr = strtoull(address, NULL, 16);
		size_t count = binary_source_at(original, elf_vaddr, want);

		assert_int_equal(binary_source_at(moved, elf_vaddr, got), count);
		assert_string_equal(got[0].function, want[0].function);
		inlined_vaddr = count > 1 ? elf_vaddr : inlined_vaddr;
	}

	AUTO(binary_free) struct binary *lacking = open_with_gofunc_at(0);
	struct source_frame frames[SOURCE_MAX_FRAMES];

	assert_non_null(binary_function_at(lacking, inlined_vaddr).name);
	assert_int_equal(binary_source_at(lacking, inlined_vaddr, frames), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_and_lines_agree_with_go_addr2line),
		cmocka_unit_test(a_function_is_no_label_whatever_the_answer_held_before),
		cmocka_unit_test(inlined_calls_agree_with_dwarf),
		cmocka_unit_test(inline_trees_are_found_wherever_they_move_and_never_made_up),
		cmocka_unit_test(frame_sizes_agree_with_the_code),
		cmocka_unit_test(names_come_again_after_the_table_is_let_go),
		cmocka_unit_test(other_files_have_no_table),
	};

	return cmocka_run_group_tests(tests, build_programs, remove_programs);
}

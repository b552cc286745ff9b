#include "files/file_store.h"

#include "binary/fixture.h"

#define DEBUG_FILE ".build-id/01/23456789abcdef.debug"

static void compile(const char *name)
{
	scratch_write("a.c", "int main(void) { return 0; }");
	run_command("gcc a.c -o %s", name);
}

static struct stored_file *add_program(struct file_store *store, const char *name)
{
	return file_store_add(store, fixture_file(name), &(struct mapping_event){ .path = name },
			      FILESYSTEM_LOCAL);
}

/* Returns the id of the binary, which is another once its tables have been read again. */
static uint64_t name_main(struct file_store *store, struct stored_file *stored, const char *name)
{
	AUTO(free) char *path = realpath(name, NULL);
	struct binary *binary = NULL;

	assert_int_equal(
		file_store_binary(store, stored, (struct file_user){ .path = path }, &binary), 0);

	const char *function = binary_function_at(binary, fixture_symbol(name, "main")).name;

	assert_string_equal(function ?: "", "main");
	return binary_id(binary);
}

static void tables_that_are_long_unused_go_and_come_back(void **state)
{
	compile("often");
	compile("once");

	struct file_store *store = file_store_new(64 * MIB, (struct debug_folders){ 0 }, false);
	struct stored_file *often = add_program(store, "often"), *once = add_program(store, "once");
	uint64_t id_of_often = name_main(store, often, "often");
	uint64_t id_of_once = name_main(store, once, "once");

	for (int round = 0; round < 3; round++) {
		file_store_expire(store);
		file_store_sweep(store);
		file_store_expire(store);
		assert_int_equal(name_main(store, often, "often"), id_of_often);
	}
	assert_in_range(foreign_file_memory_bytes(stored_file_contents(once)), 1, KIB);
	assert_int_not_equal(name_main(store, once, "once"), id_of_once);
	file_store_release(store);
}

static void names_outlive_a_debug_file_that_is_deleted(void **state)
{
	scratch_write("a.c", "int main(void) { return 0; }");
	run_command("gcc a.c -o whole -Wl,--build-id=0x0123456789abcdef && strip whole -o daemon");
	run_command("mkdir -p .build-id/01 && objcopy --only-keep-debug whole " DEBUG_FILE);

	AUTO(free) char *folder = realpath(".", NULL);
	struct debug_folders folders = { (const char *[]){ folder }, 1 };
	struct file_store *store = file_store_new(64 * MIB, folders, false);
	struct stored_file *stored = add_program(store, "daemon");

	name_main(store, stored, "whole");
	assert_int_equal(unlink(DEBUG_FILE), 0);
	for (int i = 0; i < 10; i++)
		file_store_expire(store);
	name_main(store, stored, "whole");
	file_store_release(store);
}

static size_t count_source_frames(struct file_store *store, struct stored_file *stored)
{
	AUTO(free) char *path = realpath("daemon", NULL);
	struct source_frame frames[SOURCE_MAX_FRAMES];
	struct binary *binary = NULL;

	assert_int_equal(
		file_store_binary(store, stored, (struct file_user){ .path = path }, &binary), 0);
	return binary_source_at(binary, fixture_symbol("daemon", "main"), frames);
}

static void lines_outlive_split_dwarf_that_is_deleted(void **state)
{
	scratch_write("a.c", "int main(void) { return 0; }");
	run_command("gcc -g -gsplit-dwarf -c a.c && gcc a.o -o daemon");

	AUTO(free) char *folder = realpath(".", NULL);
	struct debug_folders folders = { (const char *[]){ folder }, 1 };
	struct file_store *store = file_store_new(64 * MIB, folders, true);
	struct stored_file *stored = add_program(store, "daemon");

	assert_int_equal(count_source_frames(store, stored), 1);
	assert_int_equal(unlink("a.dwo"), 0);
	for (int i = 0; i < 10; i++)
		file_store_expire(store);
	assert_int_equal(count_source_frames(store, stored), 1);
	file_store_release(store);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCRATCH_TEST(tables_that_are_long_unused_go_and_come_back),
		SCRATCH_TEST(names_outlive_a_debug_file_that_is_deleted),
		SCRATCH_TEST(lines_outlive_split_dwarf_that_is_deleted),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

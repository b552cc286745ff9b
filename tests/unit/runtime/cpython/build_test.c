#include "runtime/cpython/build.h"

#include "binary/fixture.h"

#define LOOP "void _PyEval_EvalFrameDefault(void) {} "
#define OLD_STRUCTURES(code_size) "long _PyRuntime, PyCode_Type[] = { [4] = " #code_size " }; "
#define PYTHON_3_11 LOOP OLD_STRUCTURES(184) "long Py_Version = 0x030b02f0; "
/* Each structure has 16 bytes, and each member is at 8, but for the changes. */
#define PYTHON_3_14(changes)                                                                 \
	LOOP "long Py_Version = 0x030e00c2, _PyRuntime[128] = { [3 ... 127] = 8, "           \
	     "[0] = 0x7970677562656478, 0x030e00c2, 0, 16, [6] = 16, [22] = 16, [31] = 16, " \
	     "[39] = 16, [50] = 16, [52] = 16, [74] = 16, [77] = 16, " changes " };"
#define LIBRARY "-shared -nostdlib"

static void compile(const char *output, const char *flags, const char *source)
{
	scratch_write("a.c", source);
	run_command("gcc -s %s a.c -o %s", flags, output);
}

static struct python_build build_of(const char *flags, const char *source)
{
	struct python_build build = { .obstacle = "no interpreter" };
	struct elf_image elf;

	compile("a", flags, source);
	AUTO(foreign_file_release) struct foreign_file *file = fixture_file("a");
	assert_int_equal(elf_image_init(&elf, file), 0);
	if (python_build_is_in(&elf))
		build = python_build_of(&elf);
	elf_image_done(&elf);
	return build;
}

static void exports_tell_the_version(void **state)
{
	static const struct {
		const char *source, *version;
		unsigned int minor; /* 0 if its frames cannot be walked */
	} cases[] = {
		{ PYTHON_3_11, "3.11.2", 11 },
		{ PYTHON_3_14(""), "3.14.0rc2", 14 },
		{ LOOP OLD_STRUCTURES(176) "long Py_NewRef, PyCMethod_New;"
					   "const char text[] = \"13.10.1\\0 3.10.4+\";",
		  "3.10.4+", 10 },
		{ LOOP OLD_STRUCTURES(176) "long PyCMethod_New;"
					   "const char text[] = \"3.9.1\\0 3.9.2\";",
		  "3.9", 9 },
		{ LOOP OLD_STRUCTURES(176) "long PyConfig_Clear;", "3.8", 0 },
		{ "long PyEval_EvalFrameEx, PyCapsule_New;", "2.7", 0 },
		{ LOOP OLD_STRUCTURES(184) "long Py_Version = 0x030b00b1;", "3.11.0b1", 0 },
		{ LOOP OLD_STRUCTURES(0) "long Py_Version = 0x030b02f0;", "3.11.2", 0 },
		{ "void PyEval_EvalFrameEx(void); void extension(void) { PyEval_EvalFrameEx(); }",
		  "", 0 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct python_build build = build_of(LIBRARY, cases[i].source);

		assert_string_equal(build.version, cases[i].version);
		assert_int_equal(build.obstacle ? 0 : build.abi.minor_version, cases[i].minor);
	}
}

static void either_hash_table_will_do(void **state)
{
	assert_null(build_of(LIBRARY " -Wl,--hash-style=sysv", PYTHON_3_11).obstacle);
	assert_null(build_of(LIBRARY " -Wl,--hash-style=gnu", PYTHON_3_11).obstacle);
}

static void debug_offsets_must_make_sense(void **state)
{
	static const char *const sources[] = {
		PYTHON_3_14("[0] = 0"), /* the cookie */
		PYTHON_3_14("[1] = 0x030d00f0"),
		PYTHON_3_14("[2] = 2"), /* free-threaded or not */
		PYTHON_3_14("[33] = 16"), /* a member beyond its structure */
		PYTHON_3_14("[33] = 4"), /* a pointer out of line */
		PYTHON_3_14("[31] = 1L << 40, [33] = 1L << 32"),
	};

	for (size_t i = 0; i < ARRAY_SIZE(sources); i++)
		assert_string_equal(build_of(LIBRARY, sources[i]).obstacle,
				    "this build's structures are not the usual ones");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCRATCH_TEST(exports_tell_the_version),
		SCRATCH_TEST(either_hash_table_will_do),
		SCRATCH_TEST(debug_offsets_must_make_sense),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

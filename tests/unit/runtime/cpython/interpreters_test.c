#include "runtime/cpython/interpreters.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "binary/fixture.h"
#include "runtime/cpython/build.h"

#define LOOP "void _PyEval_EvalFrameDefault(void) {} "
#define OLD_STRUCTURES(code_size) "long _PyRuntime, PyCode_Type[] = { [4] = " #code_size " }; "
#define PYTHON_3_11 LOOP OLD_STRUCTURES(184) "long Py_Version = 0x030b02f0; "
/* Each structure has 16 bytes, and each member is at 8, but for the changes. */
#define PYTHON_3_14(changes)                                                                 \
	LOOP "long Py_Version = 0x030e00c2, _PyRuntime[128] = { [3 ... 127] = 8, "           \
	     "[0] = 0x7970677562656478, 0x030e00c2, 0, 16, [6] = 16, [22] = 16, [31] = 16, " \
	     "[39] = 16, [50] = 16, [52] = 16, [74] = 16, [77] = 16, " changes " };"
#define LARGE "char padding[1 << 20] = { 1 }; "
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

struct scene {
	struct file_store *store;
	struct python_interpreters *interpreters;
	unsigned int told[PYTHON_HOST + 1];
	struct python_file last[PYTHON_HOST + 1];
};

static void note(void *context, const struct python_file *file)
{
	struct scene *scene = context;

	scene->told[file->role]++;
	scene->last[file->role] = *file;
}

static void scene_init(struct scene *scene)
{
	*scene = (struct scene){ .store = file_store_new(MIB, (struct debug_folders){ 0 }, false) };
	scene->interpreters =
		python_interpreters_new(scene->store, (struct python_listener){ note, scene });
}

static void scene_done(struct scene *scene)
{
	python_interpreters_free(scene->interpreters);
	file_store_release(scene->store);
}

/* As if this process had mapped the file. Returns the version that it then has, to free. */
static char *map(struct scene *scene, const char *name)
{
	AUTO(free) char *path = realpath(name, NULL);
	AUTO(close) int fd = open(name, O_RDONLY | O_CLOEXEC);
	struct process process = { 0 };
	struct stat st;

	assert_int_equal(fstat(fd, &st), 0);
	/* Until then the store would not take a file that it holds for the mapped one. */
	while (!mapped_file_predates((uint64_t)st.st_ctim.tv_sec * NS_PER_S +
					     (uint64_t)st.st_ctim.tv_nsec,
				     clock_now_ns()))
		usleep(1000);

	const struct mapping_event mapping = { .tid = getpid(),
					       .start = 4096,
					       .end = 8192,
					       .device = st.st_dev,
					       .inode = st.st_ino,
					       .path = path };
	AUTO(file_claim_release)
	struct file_claim *claim =
		file_claim_new(scene->store, getpid(), &mapping, clock_now_ns(), true);

	file_claim_wait(claim);
	python_interpreters_wait(scene->interpreters);
	address_space_map(&process.space, region_of_mapping(&mapping, claim));

	char *version = python_interpreters_version(scene->interpreters, &process);
	address_space_clear(&process.space);
	return version;
}

static void assert_maps_as(struct scene *scene, const char *name, const char *version)
{
	AUTO(free) char *found = map(scene, name);

	assert_string_equal(found ?: "none", version);
}

static void a_library_is_told_with_its_host_at_each_mapping(void **state)
{
	struct scene scene;
	struct stat own;

	compile("renamed", LIBRARY, PYTHON_3_11 LARGE);
	scene_init(&scene);
	for (unsigned int count = 1; count <= 2; count++) {
		assert_maps_as(&scene, "renamed", "3.11.2");
		assert_int_equal(scene.told[PYTHON_LIBRARY], count);
		assert_int_equal(scene.told[PYTHON_HOST], count);
	}
	assert_int_equal(stat("/proc/self/exe", &own), 0);
	assert_int_equal(scene.last[PYTHON_HOST].size, own.st_size);

	const Elf64_Dyn *debug = _DYNAMIC;
	while (debug->d_tag != DT_DEBUG)
		debug++;
	assert_int_equal(_r_debug.r_map->l_addr + scene.last[PYTHON_HOST].debug_vaddr,
			 (uintptr_t)&debug->d_un);
	scene_done(&scene);
}

static void a_file_that_is_replaced_is_examined_again(void **state)
{
	struct scene scene;

	scene_init(&scene);
	compile("python3", "-rdynamic", LARGE "int main(void) {}");
	assert_maps_as(&scene, "python3", "none");
	compile("python3", "-rdynamic", PYTHON_3_11 LARGE "int main(void) {}");
	assert_maps_as(&scene, "python3", "3.11.2");
	compile("python3", "-rdynamic", LOOP LARGE "long PyConfig_Clear; int main(void) {}");
	assert_maps_as(&scene, "python3", "3.8");

	assert_int_equal(scene.told[PYTHON_PROGRAM], 1);
	assert_int_equal(scene.told[PYTHON_LIBRARY] + scene.told[PYTHON_HOST], 0);
	scene_done(&scene);
}

static atomic_bool reads_fail;

/* Stands in for the C library's. The store can still identify a file, by its first page and end. */
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
ssize_t pread(int fd, void *out, size_t len, off_t offset)
{
	if (!reads_fail || offset || len <= 4 * KIB)
		return syscall(SYS_pread64, fd, out, len, offset);
	errno = EIO;
	return -1;
}

static void a_file_that_could_not_be_read_is_examined_again(void **state)
{
	struct scene scene;

	scene_init(&scene);
	compile("python3", "-rdynamic", PYTHON_3_11 LARGE "int main(void) {}");
	reads_fail = true;
	assert_maps_as(&scene, "python3", "none");
	reads_fail = false;
	assert_maps_as(&scene, "python3", "3.11.2");
	scene_done(&scene);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCRATCH_TEST(exports_tell_the_version),
		SCRATCH_TEST(either_hash_table_will_do),
		SCRATCH_TEST(debug_offsets_must_make_sense),
		SCRATCH_TEST(a_library_is_told_with_its_host_at_each_mapping),
		SCRATCH_TEST(a_file_that_is_replaced_is_examined_again),
		SCRATCH_TEST(a_file_that_could_not_be_read_is_examined_again),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

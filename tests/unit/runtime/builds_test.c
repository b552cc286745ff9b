/* Files are recognised as they are mapped, and an interpreter's are told to the source. */
#include <errno.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "binary/fixture.h"
#include "runtime/builds.h"
#include "runtime/runtimes.h"
#include "runtime/table.h"

#define LOOP "void _PyEval_EvalFrameDefault(void) {} "
#define PYTHON_3_11 LOOP "long _PyRuntime, PyCode_Type[] = { [4] = 184 }, Py_Version = 0x030b02f0; "
#define LARGE "char padding[1 << 20] = { 1 }; "
#define LIBRARY "-shared -nostdlib"

enum role {
	PROGRAM,
	LIBRARY_FILE,
	HOST,
	ROLE_COUNT
};

struct scene {
	struct file_store *store;
	struct runtimes *runtimes;
	unsigned int told[ROLE_COUNT];
};

static void compile(const char *output, const char *flags, const char *source)
{
	scratch_write("a.c", source);
	run_command("gcc -s %s a.c -o %s", flags, output);
}

static void note(void *context, const struct script_file_key *key, const struct script_file *file,
		 sampler_object *object)
{
	struct scene *scene = context;

	scene->told[file->debug_vaddr ? HOST : key->shape >> 63 ? PROGRAM : LIBRARY_FILE]++;
}

static void scene_init(struct scene *scene)
{
	struct runtime_host host = { .source = event_source_none };

	*scene = (struct scene){ .store = file_store_new(MIB, (struct debug_folders){ 0 }, false) };
	host.source.context = scene;
	host.source.add_script_file = note;
	scene->runtimes = runtimes_new(runtime_table, scene->store, host);
}

static void scene_done(struct scene *scene)
{
	runtimes_free(scene->runtimes);
	file_store_release(scene->store);
}

/* As if this process had mapped the file. */
static struct file_claim *claim_of(struct file_store *store, const char *name)
{
	AUTO(free) char *path = realpath(name, NULL);
	AUTO(close) int fd = open(name, O_RDONLY | O_CLOEXEC);
	struct stat st;

	assert_int_equal(fstat(fd, &st), 0);
	/* Until then the store would not take a file that it holds for the mapped one. */
	while (!mapped_file_predates((uint64_t)st.st_ctim.tv_sec * NS_PER_S +
					     (uint64_t)st.st_ctim.tv_nsec,
				     clock_now_ns()))
		usleep(1000);

	const struct mapping_event mapping = { .tid = getpid(),
					       .start = 4096,
					       .end = 4096 + RUNTIME_MIN_CODE_BYTES,
					       .device = st.st_dev,
					       .inode = st.st_ino,
					       .path = path };
	struct file_claim *claim = file_claim_new(store, getpid(), &mapping, clock_now_ns(), true);

	file_claim_wait(claim, UINT64_MAX);
	return claim;
}

/* Returns the version that the process then has, to free. */
static char *map(struct scene *scene, const char *name)
{
	AUTO(file_claim_release) struct file_claim *claim = claim_of(scene->store, name);
	struct process process = { 0 };

	script_files_wait(runtimes_script_files(scene->runtimes), UINT64_MAX);
	address_space_map(&process.space, region_of_mapping(&claim->mapping, claim));

	struct runtime_description description = runtimes_retire(scene->runtimes, &process);
	address_space_clear(&process.space);
	free(description.name);
	return description.version;
}

static void assert_maps_as(struct scene *scene, const char *name, const char *version)
{
	AUTO(free) char *found = map(scene, name);

	assert_string_equal(found ?: "none", version);
}

static void a_library_is_told_with_its_host_at_each_mapping(void **state)
{
	struct scene scene;

	compile("renamed", LIBRARY, PYTHON_3_11 LARGE);
	scene_init(&scene);
	for (unsigned int count = 1; count <= 2; count++) {
		assert_maps_as(&scene, "renamed", "3.11.2");
		assert_int_equal(scene.told[LIBRARY_FILE], count);
		assert_int_equal(scene.told[HOST], count);
	}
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

	assert_int_equal(scene.told[PROGRAM], 1);
	assert_int_equal(scene.told[LIBRARY_FILE] + scene.told[HOST], 0);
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

static void a_plain_library_stays_known_among_thousands(void **state)
{
	struct file_store *store = file_store_new(MIB, (struct debug_folders){ 0 }, false);
	struct runtime_builds *builds =
		runtime_builds_new(runtime_table, store, (struct build_listener){ 0 });
	struct runtime_build build;

	compile("plain", LIBRARY, "void f(void) {}");
	run_command("tee $(seq 2100) <plain >/dev/null && truncate -s 256K plain $(seq 2100)");

	struct file_claim *plain = claim_of(store, "plain");
	for (int i = 1; i <= 2100; i++) {
		AUTO(free) char *name = xasprintf("%d", i);

		file_claim_release(claim_of(store, name));
	}
	assert_int_equal(runtime_builds_find(builds, plain, &build), -ENOENT);

	file_claim_release(plain);
	runtime_builds_free(builds);
	file_store_release(store);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCRATCH_TEST(a_library_is_told_with_its_host_at_each_mapping),
		SCRATCH_TEST(a_file_that_is_replaced_is_examined_again),
		SCRATCH_TEST(a_file_that_could_not_be_read_is_examined_again),
		SCRATCH_TEST(a_plain_library_stays_known_among_thousands),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/*
 * A made-up runtime, which has nothing but struct runtime to plug in with. It compiles some
 * functions to generated code, and interprets others.
 */
#include <errno.h>
#include <sys/stat.h>

#include "binary/fixture.h"
#include "pipeline/rig.h"
#include "runtime/script/script.h"

#define LIBRARY_START 0x10000000
#define LIBRARY_BYTES (2 * MIB)
#define GENERATED 0x20000000
#define GENERATED_BYTES 4096

static struct toy {
	uint64_t loop_vaddr;
	atomic_uint failed_probes, targets, told_files;
	unsigned int attached, detached, doubts_left;
} toy;
static void *toy_folder;

static bool probe(const struct elf_image *elf, const char *path, struct runtime_build *build)
{
	if (!strstr(path, "/libtoy"))
		return false;
	if (strstr(path, "stalls") && !toy.failed_probes++)
		read_scope_fail(-EIO);
	snprintf(build->version, sizeof(build->version), strstr(path, "old") ? "0.9" : "1.0");
	build->obstacle = strstr(path, "old") ? "it is too old" : NULL;
	return true;
}

static void see_target(void *shared, const struct runtime_target *target)
{
	toy.targets++;
}

static void *attach(void *shared, const struct runtime_target *target)
{
	toy.attached++;
	return xasprintf("compiled_in_%d", target->pid - PARENT);
}

static void detach(void *name)
{
	toy.detached++;
	free(name);
}

static enum runtime_outcome step(void *name, struct runtime_step *step)
{
	step->position.frame.kind = FRAME_JIT;
	step->position.frame.name = name;
	walk_add_frame(step->walk, &step->position);
	return RUNTIME_STEPPED;
}

static bool confirm(void *name)
{
	return !toy.doubts_left || !toy.doubts_left--;
}

static bool describe(const struct script_code *code, struct script_names *out)
{
	*out = (struct script_names){ .name = xstrndup((const char *)code->name.bytes,
						       code->name.size),
				      .file = xstrdup("a.toy") };
	return true;
}

static enum loop_role role(void *shared, const struct sample *sample,
			   const struct user_stack_trace *native, size_t index)
{
	return native->frames[index].code.elf_vaddr == toy.loop_vaddr ? LOOP_ROLE_LOOP
								      : LOOP_ROLE_NONE;
}

static const struct script_runtime toy_script = { FRAME_PYTHON, .describe = describe,
						  .role = role };
static const struct runtime toy_runtime = {
	.name = "toy",
	.title = "Toy",
	.probe = probe,
	.see_target = see_target,
	.attach = attach,
	.detach = detach,
	.step = step,
	.confirm = confirm,
	.script = &toy_script,
};

static void count_told_file(void *context, const struct script_file_key *key,
			    const struct script_file *file, sampler_object *object)
{
	toy.told_files++;
}

static int set_up(void **state)
{
	static const struct runtime *const table[] = { &toy_runtime, NULL };
	static struct event_source source;

	if (scratch_enter(&toy_folder) < 0)
		return -1;
	scratch_write("toy.c", "void loop(void) {} char padding[1 << 20] = { 1 };");
	run_command("cc -shared -nostdlib toy.c -o libtoy.so");
	run_command("cp libtoy.so libtoy-old.so && cp libtoy.so libtoy-stalls.so");
	toy = (struct toy){ .loop_vaddr = fixture_symbol("libtoy.so", "loop") };
	source = event_source_none;
	source.add_script_file = count_told_file;
	return set_up_with(state,
			   (struct pipeline_options){ .runtimes = table, .source = &source });
}

static int leave(void **state)
{
	return tear_down(state) ?: scratch_leave(&toy_folder);
}

static void map_library(struct rig *rig, pid_t pid, const char *name)
{
	AUTO(free) char *path = realpath(name, NULL);
	struct stat st;

	assert_int_equal(stat(name, &st), 0);
	/* Until then the store could not be sure that this is the file that was mapped. */
	while (!mapped_file_predates((uint64_t)st.st_ctim.tv_sec * NS_PER_S +
					     (uint64_t)st.st_ctim.tv_nsec,
				     clock_now_ns()))
		usleep(1000);
	rig->now_ns = MAX(rig->now_ns, clock_now_ns());

	const struct mapping_event mapping = { .tid = pid,
					       .start = LIBRARY_START,
					       .end = LIBRARY_START + LIBRARY_BYTES,
					       .device = st.st_dev,
					       .inode = st.st_ino,
					       .path = path };
	add(rig, event_new_mapping(pid, rig->now_ns++, &mapping));
}

static void start_program(struct rig *rig, pid_t pid, const char *library)
{
	const struct mapping_event generated = { .start = GENERATED,
						 .end = GENERATED + GENERATED_BYTES,
						 .path = "//anon" };

	add_exec(rig, pid, true);
	add(rig, event_new_mapping(pid, rig->now_ns++, &generated));
	if (library)
		map_library(rig, pid, library);
}

static struct sample *sample_at(struct rig *rig, const char *comm, pid_t pid, uint32_t exec_count,
				const uint64_t *address)
{
	struct sample *sample = add_sample(rig, comm, pid, 1, exec_count);

	sample->user_frames.addresses = address;
	return sample;
}

static const uint64_t generated_address = GENERATED + 16;

static void each_program_has_its_own_state_until_it_ends(void **state)
{
	struct rig *rig = *state;

	start_program(rig, PARENT, "libtoy.so");
	start_program(rig, CHILD, "libtoy.so");
	sample_at(rig, "first", PARENT, 0, &generated_address);
	sample_at(rig, "again", PARENT, 0, &generated_address);
	sample_at(rig, "second", CHILD, 0, &generated_address);
	start_program(rig, PARENT, NULL);
	sample_at(rig, "after exec", PARENT, 1, &generated_address);
	run(rig);

	assert_string_equal(leaf_of(rig, "first"), "compiled_in_0");
	assert_string_equal(leaf_of(rig, "again"), "compiled_in_0");
	assert_string_equal(leaf_of(rig, "second"), "compiled_in_1");
	assert_string_equal(leaf_of(rig, "after exec"), "[unknown]");
	assert_int_equal(toy.attached, 2);
	assert_int_equal(toy.detached, 2);
	assert_int_equal(toy.targets, 2);
}

static void it_is_found_when_it_is_loaded_later(void **state)
{
	struct rig *rig = *state;

	start_program(rig, PARENT, NULL);
	sample_at(rig, "before", PARENT, 0, &generated_address);
	map_library(rig, PARENT, "libtoy.so");
	sample_at(rig, "after", PARENT, 0, &generated_address);
	run(rig);

	assert_string_equal(leaf_of(rig, "before"), "[unknown]");
	assert_string_equal(leaf_of(rig, "after"), "compiled_in_0");
	assert_string_equal(rig->summary.processes.items[0].runtime, "toy");
	assert_string_equal(rig->summary.processes.items[0].runtime_version, "1.0");
}

static void it_is_found_after_a_read_has_failed(void **state)
{
	struct rig *rig = *state;

	start_program(rig, PARENT, "libtoy-stalls.so");
	sample_at(rig, "at first", PARENT, 0, &generated_address);
	rig->now_ns += NS_PER_S;
	sample_at(rig, "later", PARENT, 0, &generated_address);
	run(rig);

	assert_string_equal(leaf_of(rig, "at first"), "[unknown]");
	assert_string_equal(leaf_of(rig, "later"), "compiled_in_0");
}

static void its_heap_frames_take_the_place_of_its_loop(void **state)
{
	struct rig *rig = *state;
	const uint64_t in_loop = LIBRARY_START + toy.loop_vaddr;
	const struct script_frame frame = { .code_key = 7, .is_entry = true };
	const struct script_code code = { .key = 7, .name = { BYTES("interpreted"), 1, false } };
	const struct script_stack stack = { SCRIPT_WALK_CUT, 1, 0, &frame, 1, NULL, 0 };

	start_program(rig, PARENT, "libtoy.so");
	sample_at(rig, "native", PARENT, 0, &in_loop);
	/* The description may come with a later sample of the batch. */
	sample_at(rig, "script", PARENT, 0, &in_loop)->script = stack;

	struct sample *later = sample_at(rig, "later", PARENT, 0, &in_loop);
	later->script = stack;
	later->script.codes = &code;
	later->script.code_count = 1;
	run(rig);

	assert_string_equal(leaf_of(rig, "native"), "loop");
	assert_string_equal(leaf_of(rig, "script"), "interpreted");
	assert_int_equal(rig->summary.samples.truncated[TRUNCATION_DEPTH_LIMIT], 2);
	assert_true(toy.told_files > 0);
}

static void a_walk_that_is_never_confirmed_has_no_names(void **state)
{
	struct rig *rig = *state;

	start_program(rig, PARENT, "libtoy.so");
	sample_at(rig, "in doubt", PARENT, 0, &generated_address);
	sample_at(rig, "at last", PARENT, 0, &generated_address);
	toy.doubts_left = 4;
	run(rig);

	assert_string_equal(leaf_of(rig, "in doubt"), "[unknown]");
	assert_string_equal(leaf_of(rig, "at last"), "compiled_in_0");
	assert_int_equal(rig->summary.samples.truncated[TRUNCATION_RUNTIME], 1);
}

static void a_build_with_an_obstacle_only_gives_the_summary_a_name(void **state)
{
	struct rig *rig = *state;

	start_program(rig, PARENT, "libtoy-old.so");
	sample_at(rig, "old", PARENT, 0, &generated_address);
	run(rig);

	assert_string_equal(leaf_of(rig, "old"), "[unknown]");
	assert_int_equal(toy.attached + toy.targets + toy.told_files, 0);
	assert_string_equal(rig->summary.processes.items[0].runtime_version, "0.9");
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, leave)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(each_program_has_its_own_state_until_it_ends),
		TEST(it_is_found_when_it_is_loaded_later),
		TEST(it_is_found_after_a_read_has_failed),
		TEST(its_heap_frames_take_the_place_of_its_loop),
		TEST(a_walk_that_is_never_confirmed_has_no_names),
		TEST(a_build_with_an_obstacle_only_gives_the_summary_a_name),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

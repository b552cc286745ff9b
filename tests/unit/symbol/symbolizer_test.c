#include "symbol/symbolizer.h"

#include <fcntl.h>
#include <link.h>

#include "binary/fixture.h"
#include "unit.h"

/* An inlined frame is "+name", and one with a line is "name:line". */
static void assert_stack(const struct profile *profile, struct frame_ids *stack, const char *want)
{
	char text[256] = "";

	vector_for_each(id, stack) {
		struct frame frame = profile_frame(profile, *id);
		size_t used = strlen(text);

		snprintf(text + used, sizeof(text) - used, "%s%s%s%.0u;",
			 frame.kind == FRAME_INLINED ? "+" : "", frame.name, frame.file ? ":" : "",
			 frame.line);
	}
	assert_string_equal(text, want);
	vector_done(stack);
}

/* The program itself comes first. */
static int take_load_bias(struct dl_phdr_info *info, size_t size, void *bias)
{
	*(uint64_t *)bias = info->dlpi_addr;
	return 1;
}

static void names_user_frames_outermost_first(void **state)
{
	AUTO(profile_free) struct profile *profile = profile_new(MIB);
	AUTO(symbolizer_free)
	struct symbolizer *symbolizer = symbolizer_new(profile, (struct source_detail){ 0 });
	AUTO(foreign_file_release) struct foreign_file *file = NULL;
	AUTO(binary_free) struct binary *self = NULL;
	struct frame_ids stack = { 0 };
	uint64_t bias = 0;

	assert_int_equal(foreign_file_new(open("/proc/self/exe", O_RDONLY | O_CLOEXEC), &file), 0);
	assert_int_equal(binary_open(file, &self), 0);
	dl_iterate_phdr(take_load_bias, &bias);

	const struct user_frame frames[] = {
		{ .code = { CODE_BINARY, self, (uintptr_t)take_load_bias - bias + 1,
			    .path = "/a/self" } },
		{ .code = { CODE_BINARY, self, 0x7fff0000, .path = "/a/self" } },
		{ .code = { CODE_FILE_GONE, .file_offset = 0x42, .path = "/a/gone (deleted)" } },
		{ .code = { .kind = CODE_ANONYMOUS } },
	};

	assert_false(symbolizer_append_user(symbolizer, frames, ARRAY_SIZE(frames), &stack)
			     .has_all_names);
	assert_stack(profile, &stack, "[unknown];gone+0x42;self+0x7fff0000;take_load_bias;");
	assert_true(symbolizer_append_user(symbolizer, frames, 1, &stack).has_all_names);
	assert_false(symbolizer_append_user(symbolizer, frames + 1, 1, &stack).has_all_names);
	assert_stack(profile, &stack, "take_load_bias;self+0x7fff0000;");
}

static void a_gone_file_is_known_by_its_path(void **state)
{
	AUTO(profile_free) struct profile *profile = profile_new(MIB);
	AUTO(symbolizer_free)
	struct symbolizer *symbolizer = symbolizer_new(profile, (struct source_detail){ 0 });
	char path[] = "/a/one";
	const struct user_frame frame = { .code = { CODE_FILE_GONE, .file_offset = 1,
						    .path = path } };
	struct frame_ids stack = { 0 };

	symbolizer_append_user(symbolizer, &frame, 1, &stack);
	memcpy(path, "/a/two", sizeof(path));
	symbolizer_append_user(symbolizer, &frame, 1, &stack);
	assert_stack(profile, &stack, "one+0x1;two+0x1;");
}

/* The address of the label `spot`, in leaf(), in middle(), in host(). */
static uint64_t build_chain(void)
{
	scratch_write("chain.c", "static inline void leaf(void) { __asm__(\"spot: nop\"); }\n"
				 "static inline void middle(void) { leaf(); }\n"
				 "static __attribute__((used)) void host(void) { middle(); }\n");
	/* The padding puts the DWARF beyond what is read along with the headers. */
	run_command(
		"seq -f 'int padding%%g = 1;' 10000 >>chain.c && gcc -O2 -g -shared chain.c -o chain");
	run_command("strip --keep-section='.debug*' chain -o bare");
	return fixture_symbol("chain", "spot");
}

static void gives_as_much_detail_as_is_asked_for(void **state)
{
	static const struct {
		const char *path;
		struct source_detail detail;
		const char *want;
	} cases[] = {
		{ "chain", { 0 }, "host;" },
		{ "chain", { .lines = true }, "host:3;" },
		{ "chain", { .inlines = true }, "host;+middle;+leaf;" },
		{ "chain", { .inlines = true, .lines = true }, "host:3;+middle:2;+leaf:1;" },
		{ "bare", { .inlines = true }, "host;+middle;+leaf;" },
	};
	uint64_t spot = build_chain();

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO(profile_free) struct profile *profile = profile_new(MIB);
		AUTO(symbolizer_free)
		struct symbolizer *symbolizer = symbolizer_new(profile, cases[i].detail);
		AUTO(binary_free) struct binary *binary = fixture_open(cases[i].path);
		const struct user_frame frame = { .code = { CODE_BINARY, binary, spot,
							    .path = "x" } };
		struct frame_ids stack = { 0 };

		for (int round = 0; round < 2; round++) {
			assert_true(symbolizer_append_user(symbolizer, &frame, 1, &stack)
					    .has_all_names);
			assert_stack(profile, &stack, cases[i].want);
		}
	}
}

static void an_answer_without_the_file_is_not_kept(void **state)
{
	uint64_t spot = build_chain();
	AUTO(profile_free) struct profile *profile = profile_new(MIB);
	AUTO(symbolizer_free)
	struct symbolizer *symbolizer =
		symbolizer_new(profile, (struct source_detail){ .inlines = true });
	AUTO(foreign_file_release) struct foreign_file *file = fixture_file("chain");
	AUTO(foreign_file_release) struct foreign_file *twin = fixture_file("chain");
	AUTO(binary_free) struct binary *binary = NULL;
	struct frame_ids stack = { 0 };

	assert_int_equal(binary_open(file, &binary), 0);
	const struct user_frame frame = { .code = { CODE_BINARY, binary, spot, .path = "x" } };

	foreign_file_close(file);
	symbolizer_append_user(symbolizer, &frame, 1, &stack);
	assert_int_equal(stack.count, 1);
	stack.count = 0;
	foreign_file_adopt(file, twin);
	symbolizer_append_user(symbolizer, &frame, 1, &stack);
	assert_stack(profile, &stack, "host;+middle;+leaf;");
}

static void a_python_frame_keeps_its_file(void **state)
{
	static const char *const files[] = { "/a/one.py", "/a/two.py", "/a/two.py" };

	for (int lines = 0; lines < 2; lines++) {
		AUTO(profile_free) struct profile *profile = profile_new(MIB);
		AUTO(symbolizer_free)
		struct symbolizer *symbolizer =
			symbolizer_new(profile, (struct source_detail){ .lines = lines });
		struct user_frame frame = { .name = "<module>", .kind = FRAME_PYTHON };
		struct frame_ids stack = { 0 };

		for (uint32_t i = 0; i < ARRAY_SIZE(files); i++) {
			frame.file = files[i];
			frame.line = i + 1;
			assert_true(symbolizer_append_user(symbolizer, &frame, 1, &stack)
					    .has_all_names);
			assert_string_equal(profile_frame(profile, stack.items[i]).file, files[i]);
		}
		frame.name = NULL;
		assert_false(symbolizer_append_user(symbolizer, &frame, 1, &stack).has_all_names);
		assert_stack(profile, &stack,
			     lines ? "<module>:1;<module>:2;<module>:3;[unknown];"
				   : "<module>:;<module>:;<module>:;[unknown];");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCRATCH_TEST(names_user_frames_outermost_first),
		SCRATCH_TEST(a_gone_file_is_known_by_its_path),
		SCRATCH_TEST(gives_as_much_detail_as_is_asked_for),
		SCRATCH_TEST(an_answer_without_the_file_is_not_kept),
		SCRATCH_TEST(a_python_frame_keeps_its_file),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

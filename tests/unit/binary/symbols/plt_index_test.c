#include "binary/fixture.h"

/* The linker points each marked call at its target's stub, which tells the right answer. */
static const char source[] =
	"#define CALL(name) __asm__ volatile(\"to_\" #name \": call \" #name \"@PLT\")\n"
	"static void plain(void) {}\n"
	"static void *resolve(void) { return plain; }\n"
	"__attribute__((visibility(\"hidden\"), ifunc(\"resolve\"))) void pick(void);\n"
	"int getuid(void);\n"
	"int (*volatile taken)(void);\n"
	"int main(void) {\n"
	"	taken = getuid;\n" /* this moves its stub to .plt.got */
	"	CALL(puts); CALL(getuid); CALL(memcpy); CALL(pick); CALL(getpid);\n"
	"}\n";

static uint64_t stub_called_at(struct binary *binary, const char *path, const char *target)
{
	AUTO(free) char *label = xasprintf("to_%s", target);
	uint64_t call_vaddr = fixture_symbol(path, label);
	struct cursor call = binary_code_from(binary, call_vaddr, 5);

	assert_int_equal(cursor_u8(&call), 0xe8);
	return call_vaddr + 5 + (uint64_t)(int32_t)cursor_u32(&call);
}

static void check_stub(struct binary *binary, const char *flags, const char *target)
{
	AUTO(free) char *want = xasprintf("%s@plt", target);
	uint64_t stub_vaddr = stub_called_at(binary, "a", target);

	for (uint64_t offset = 0; offset < 8; offset++) {
		struct binary_function got = binary_function_at(binary, stub_vaddr + offset);

		if (strcmp(got.name ?: "", want) != 0 || got.start_vaddr != stub_vaddr)
			fail_msg("%s: %s+%" PRIu64 " is %s", flags, want, offset,
				 got.name ?: "unnamed");
	}
}

static void check_linker(const char *linker, const char *extra)
{
	static const char *const layouts[] = { "-fPIE -pie", "-fno-PIE -no-pie",
					       "-fPIC -shared -Wl,-z,now" };
	static const char *const targets[] = { "puts", "getuid", "memcpy", "pick", "getpid" };

	scratch_write("a.c", source);
	for (size_t i = 0; i < 2 * ARRAY_SIZE(layouts); i++) {
		AUTO(free)
		char *flags = xasprintf("-fuse-ld=%s %s %s %s", linker, extra,
					i % 2 ? "-m32" : "-m64", layouts[i / 2]);

		run_command("gcc %s a.c -o a", flags);

		AUTO(binary_free) struct binary *binary = fixture_open("a");
		for (size_t j = 0; j < ARRAY_SIZE(targets); j++)
			check_stub(binary, flags, targets[j]);
	}
}

static void names_stubs_of_bfd(void **state)
{
	check_linker("bfd", "");
	check_linker("bfd", "-Wl,-z,ibtplt");
}

static void names_stubs_of_gold(void **state)
{
	check_linker("gold", "");
}

static void names_stubs_of_lld(void **state)
{
	check_linker("lld", "");
	check_linker("lld", "-Wl,-z,force-ibt 2>/dev/null");
}

static void names_stubs_of_mold(void **state)
{
	check_linker("mold", "");
}

static void names_stubs_of_a_static_program(void **state)
{
	scratch_write("a.c", source);
	run_command("gcc -static a.c -o a");

	AUTO(binary_free) struct binary *binary = fixture_open("a");
	check_stub(binary, "-static", "memcpy");
	check_stub(binary, "-static", "pick");
}

static void names_stubs_without_section_headers(void **state)
{
	scratch_write("a.c", source);
	run_command("gcc a.c -o a && cp a b && "
		    "dd if=/dev/zero of=b bs=1 seek=40 count=8 conv=notrunc status=none");

	AUTO(binary_free) struct binary *binary = fixture_open("b");
	check_stub(binary, "no sections", "puts");
	check_stub(binary, "no sections", "getpid");
}

static void the_head_and_a_stripped_ifunc_have_no_name(void **state)
{
	scratch_write("a.c", source);
	run_command("gcc -fuse-ld=bfd -fcf-protection=none a.c -o a && strip -o b a");

	AUTO(binary_free) struct binary *binary = fixture_open("b");
	AUTO(pclose) FILE *output = command_output("objdump -h a | awk '$2==\".plt\" {print $4}'");
	char line[64];

	assert_non_null(fgets(line, sizeof(line), output));
	for (uint64_t offset = 0; offset < 16; offset++)
		assert_null(binary_function_at(binary, strtoull(line, NULL, 16) + offset).name);
	assert_null(binary_function_at(binary, stub_called_at(binary, "a", "pick")).name);
}

static void a_table_that_wraps_around_holds_no_low_address(void **state)
{
	scratch_write("a.c", source);
	run_command("gcc a.c -o a && objcopy --change-section-vma .plt=-16 a b 2>/dev/null");

	AUTO(binary_free) struct binary *binary = fixture_open("b");
	assert_int_equal(binary_function_at(binary, UINT64_MAX - 1).start_vaddr, -16ULL);
	assert_int_equal(binary_function_at(binary, 8).start_vaddr, 8);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCRATCH_TEST(names_stubs_of_bfd),
		SCRATCH_TEST(names_stubs_of_gold),
		SCRATCH_TEST(names_stubs_of_lld),
		SCRATCH_TEST(names_stubs_of_mold),
		SCRATCH_TEST(names_stubs_of_a_static_program),
		SCRATCH_TEST(names_stubs_without_section_headers),
		SCRATCH_TEST(the_head_and_a_stripped_ifunc_have_no_name),
		SCRATCH_TEST(a_table_that_wraps_around_holds_no_low_address),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

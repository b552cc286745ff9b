#include "symbol/kallsyms.h"

#include <errno.h>

#include "scratch.h"
#include "unit.h"

static const char listing[] = "0000000000000000 A fixed_percpu_data\n"
			      "ffffffff81000000 T _stext\n"
			      "ffffffff81000000 t efi_header_end\n"
			      "ffffffff81000000 t startup\n"
			      "ffffffff810000f0 T __pfx_memcpy\n"
			      "ffffffff81000100 T __memcpy\n"
			      "ffffffff81000100 T memcpy\n"
			      "ffffffff81000200 T __sched_text_start\n"
			      "ffffffff81000200 t __schedule\n"
			      "ffffffff81000300 t __do_sys_getpid\n"
			      "ffffffff81000300 T __ia32_sys_getpid\n"
			      "ffffffff81000300 T __x64_sys_getpid\n"
			      "ffffffff81000400 W weak_hook\n"
			      "ffffffff81005000 T _etext\n"
			      "ffffffff82000000 D jiffies\n"
			      "no symbol at all\n"
			      "ffffffffc0003000 t disk_write\t[disk]\n"
			      "ffffffffc0008000 d disk_table\t[disk]\n"
			      "ffffffffc0000000 t disk_read\t[disk]\n"
			      "ffffffffc0100000 t bpf_prog_1_filter\t[bpf]";

static void finds_the_function_or_nothing(void **state)
{
	static const struct {
		const char *name;
		uint64_t address;
		const char *want, *module;
	} cases[] = {
		{ "before the text", 0xffffffff80ffffff, "", NULL },
		{ "not the start of the text", 0xffffffff81000000, "startup", NULL },
		{ "up to the next one's padding", 0xffffffff810000ef, "startup", NULL },
		{ "interrupted at its first byte", 0xffffffff81000100 - 1, "memcpy", NULL },
		{ "fewest underscores", 0xffffffff810001ff, "memcpy", NULL },
		{ "not a section's edge", 0xffffffff81000200, "__schedule", NULL },
		{ "the native system call", 0xffffffff81000301, "__x64_sys_getpid", NULL },
		{ "up to the end of the text", 0xffffffff81004fff, "weak_hook", NULL },
		{ "past the text", 0xffffffff81005000, "", NULL },
		{ "data", 0xffffffff82000004, "", NULL },
		{ "a module, out of order", 0xffffffffc0002fff, "disk_read", "disk" },
		{ "a module's last", 0xffffffffc0003010, "disk_write", "disk" },
		{ "a module loaded later", 0xffffffffc0010000, "", "disk" },
		{ "a module is not the kernel", 0xffffffffc0000010, "", NULL },
		{ "not up to the module's data", 0xffffffffc0005000, "", "disk" },
		{ "the very last", 0xffffffffc0100020, "bpf_prog_1_filter", "bpf" },
		{ "past everything", UINT64_MAX, "", NULL },
	};
	AUTO(kallsyms_free) struct kallsyms *kallsyms = NULL;

	scratch_write("kallsyms", listing);
	assert_int_equal(kallsyms_open("kallsyms", &kallsyms, NULL), 0);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const char *got = kallsyms_find(kallsyms, cases[i].address, cases[i].module);

		if (strcmp(got ? got : "", cases[i].want) != 0)
			fail_msg("%s: got %s", cases[i].name, got ? got : "nothing");
	}
}

static void hidden_addresses_come_with_the_remedy(void **state)
{
	struct kallsyms *kallsyms;
	struct error err;

	scratch_write("kallsyms", "0000000000000000 T memcpy\n0000000000000000 t other\n");
	assert_int_equal(kallsyms_open("kallsyms", &kallsyms, &err), -EPERM);
	assert_non_null(strstr(err.text, "kptr_restrict"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCRATCH_TEST(finds_the_function_or_nothing),
		SCRATCH_TEST(hidden_addresses_come_with_the_remedy),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

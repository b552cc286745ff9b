/* Hand-made allocators. In their source, `at KIND` marks each site that is wanted. */
#include <errno.h>

#include "listing.h"

static const char macros[] =
	".macro fn name; .globl \\name; .type \\name, %function; \\name:\n.endm\n"
	".macro at kind; at_\\kind\\()_\\@:\n.endm\n";

#define FREE "fn free; at FREE; ret; "
#define MALLOC "fn malloc; at MALLOC; nop; at RETURN; ret; "
#define FDE(code) ".cfi_startproc; " code "; .cfi_endproc; "

struct sites_case {
	const char *name, *source;
};

static const struct sites_case x86_cases[] = {
	{ "no way to free", "fn malloc; nop; ret; fn mmap; at MMAP; nop; at RETURN; ret" },
	{ "a resolver is not the function",
	  FREE MALLOC "fn calloc; .type calloc, %gnu_indirect_function; nop; ret" },
	{ "aliases", FREE "fn valloc; fn je_malloc; " MALLOC },
	{ "aliases that disagree", FREE MALLOC "fn calloc; fn realloc; nop; ret" },
	{ "Rust's prefix", "fn _rjem_sdallocx; at FREE; ret; "
			   "fn _rjem_mallocx; at MALLOC; nop; at RETURN; ret" },
	{ "names that only look alike",
	  FREE MALLOC "fn runtime.mmap; nop; ret; fn malloc_trim; nop; ret; fn _ZnwmPv; nop; ret" },
	{ "wrappers that jump",
	  FREE MALLOC "fn valloc; add $9, %rdi; jmp malloc@PLT; fn cfree; endbr64; jmp free@PLT" },
	{ "a wrapper that changes the block",
	  FREE MALLOC "fn cfree; at FREE; sub $16, %rdi; jmp free@PLT" },
	{ "a wrapper of another file's", FREE MALLOC "fn calloc; nop; jmp __libc_calloc@PLT" },
	{ "a new of its own, and one that calls malloc",
	  FREE MALLOC "fn _Znwm; at MALLOC; nop; at RETURN; ret; "
		      "fn _Znam; push %rax; call malloc@PLT; pop %rcx; ret" },
	{ "a jump to a new that calls malloc",
	  FREE MALLOC "fn valloc; at MALLOC; jmp _Znwm@PLT; "
		      "fn _Znwm; push %rax; call malloc@PLT; pop %rcx; at RETURN; ret" },
	{ "a new beside glibc's malloc", FREE MALLOC "fn _int_malloc; ret; fn _Znwm; nop; ret" },

	{ "the entry moves to a branch",
	  MALLOC "fn free; endbr64; mov $1, %esi; test %rdi, %rdi; at FREE; je 1f; 1: ret" },
	{ "not past an argument", FREE "fn calloc; at CALLOC; mov $1, %esi; nop; at RETURN; ret" },
	{ "not past a saved register", MALLOC "fn free; at FREE; mov $1, %ebx; nop; ret" },
	{ "not past sp", MALLOC "fn free; at FREE; sub $8, %rsp; nop; add $8, %rsp; ret" },
	{ "not into a loop", MALLOC "fn free; at FREE; mov $3, %eax; 1: dec %eax; jne 1b; ret" },
	{ "not onto a hand-off",
	  FREE "fn calloc; at CALLOC; mov $1, %edx; at HAND_OFF; jmp memset@PLT" },
	{ "past what the kernel refuses",
	  MALLOC "fn free; lock addl $1, (%rdi); at FREE; mov %rdi, %rax; ret" },
	{ "a vector prefix", FREE MALLOC "fn calloc; vzeroupper; ret" },
	{ "an entry that is its own end", FREE MALLOC "fn calloc; ret" },

	{ "prefixed returns", FREE "fn malloc; at MALLOC; je 1f; at RETURN; rep ret; "
				   "1: at RETURN; .byte 0xf2; ret" },
	{ "a return that the kernel refuses", FREE MALLOC "fn calloc; nop; .byte 0x2e; ret" },
	{ "a cold part",
	  FREE "fn malloc; " FDE("at MALLOC; push %rbx; je 1f; pop %rbx; at RETURN; ret") FDE("ret")
		  FDE("1: pop %rbx; at RETURN; ret") },
	{ "a switch", FREE "fn malloc; " FDE("at MALLOC; nop; add %rdx, %rax; notrack jmp *%rax; "
					     "at RETURN; ret; at RETURN; ret") },
	{ "a switch in a symbol's extent",
	  FREE "fn malloc; at MALLOC; nop; jmp *(%rdx,%rax,8); at RETURN; ret; "
	       ".size malloc, . - malloc; ret" },
	{ "a switch of unknown extent",
	  FREE MALLOC "fn calloc; je 1f; ret; 1: jmp *(%rdx,%rax,8); ret" },
	{ "a tail call by register",
	  FREE "fn malloc; at MALLOC; je 1f; at RETURN; ret; 1: jmp *%rax" },
	{ "the PLT leads back into the file",
	  FREE "fn malloc; at MALLOC; jmp slow@PLT; fn slow; at RETURN; ret" },
	{ "the GOT", FREE "fn calloc; at CALLOC; nop; at HAND_OFF; jmp *memset@GOTPCREL(%rip)" },
	{ "a memset of its own",
	  FREE "fn calloc; at CALLOC; nop; at HAND_OFF; jmp 1f; fn memset; 1: nop; ret" },
	{ "a branch to memset", FREE "fn calloc; at CALLOC; jne 1f; at RETURN; ret; "
				     "fn memset; 1: at HAND_OFF; nop; ret" },
	{ "the next function after a call",
	  FREE "fn malloc; at MALLOC; je 1f; at RETURN; ret; 1: push %rax; call die@PLT; "
	       "push %rbx; pop %rbx; ret" },
	{ "data after a call",
	  FREE "2: hlt; fn malloc; at MALLOC; je 1f; at RETURN; ret; 1: push %rax; call 2b; "
	       ".byte 0x58, 0xc3" },
	{ "an aligned stack",
	  FREE "fn malloc; at MALLOC; push %rbp; mov %rsp, %rbp; and $-64, %rsp; "
	       "leave; at RETURN; ret" },
	{ "a jump into an instruction",
	  FREE MALLOC "fn calloc; je 1f + 1; 1: mov $0xc3c3c3c3, %eax; ret" },
	{ "the same under an FDE",
	  FREE MALLOC "fn calloc; " FDE("je 1f + 1; 1: mov $0xc3c3c3c3, %eax; ret") },
	{ "a jump over a lock",
	  FREE "fn malloc; at MALLOC; je 1f + 1; 1: lock incl (%rax); at RETURN; ret" },
	{ "what jumps to a function that is left out goes too",
	  FREE MALLOC "fn realloc; je calloc@PLT; ret; fn calloc; nop; .byte 0x06; ret" },
};

static const struct sites_case arm64_cases[] = {
	{ "the entry is never after paciasp",
	  FREE "fn malloc; at MALLOC; paciasp; cbz x0, 1f; 1: autiasp; at RETURN; ret" },
	{ "it moves past bti", MALLOC "fn free; bti c; at FREE; cbz x0, 1f; 1: ret" },
	{ "a memset without a name", FREE
	  "fn calloc; at CALLOC; cbz x0, 1f; 1: at HAND_OFF; b 2f; 2: nop; dup v0.16b, w1; ret" },
	{ "retaa", FREE MALLOC "fn calloc; paciasp; retaa" },
	{ "an exclusive load", FREE MALLOC "fn calloc; ldaxr x2, [x3]; ret" },
	{ "a literal", FREE MALLOC "fn calloc; ldr x2, 1f; ret; 1: .quad 0" },
	{ "the PLT", FREE "fn calloc; at CALLOC; cbz x0, 1f; at HAND_OFF; b memset; 1: b slow; "
			  "fn slow; at RETURN; ret" },
	{ "the next function after a call",
	  FREE "fn malloc; at MALLOC; cbz x0, 1f; at RETURN; ret; 1: stp x29, x30, [sp, -16]!; "
	       "bl die; mov x0, 1; ret" },
};

static void check(const char *tools, const struct sites_case *row)
{
	static const char *const kinds[HEAP_SITE_COUNT] = {
		"RETURN",   "HAND_OFF",	      "FREE",	"REALLOC",  "MALLOC", "CALLOC",
		"MEMALIGN", "POSIX_MEMALIGN", "MUNMAP", "MPROTECT", "MREMAP", "MMAP",
	};
	AUTO(free) char *source = xasprintf("%s%s\n", macros, row->source);

	scratch_write("a.s", source);
	run_command("%sas %s a.s -o a.o && %sld -shared --eh-frame-hdr a.o -o a.so", tools,
		    strcmp(tools, ARM64_TOOLS) == 0 ? "-march=armv8.5-a" : "", tools);

	struct allocator_sites sites = sites_of("a.so");
	AUTO(binary_free) struct binary *binary = fixture_open("a.so");
	FILE *found = fopen("found", "we");

	vector_for_each(site, &sites.list)
		fprintf(found, "%016" PRIx64 " %s\n", site_vaddr(binary, site), kinds[site->kind]);
	fclose(found);
	allocator_sites_done(&sites);
	if (pclose(command_output("sort -o found found && %snm a.so | "
				  "sed -nE 's/ . at_(.*)_[0-9]+$/ \\1/p' | sort | diff - found >&2",
				  tools)) != 0)
		fail_msg("%s", row->name);
}

static void x86_sites_are_where_they_are_marked(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(x86_cases); i++)
		check(X86_TOOLS, &x86_cases[i]);
}

static void arm64_sites_are_where_they_are_marked(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(arm64_cases); i++)
		check(ARM64_TOOLS, &arm64_cases[i]);
}

static void names_are_found_among_megabytes_of_others(void **state)
{
	check(X86_TOOLS, &(struct sites_case){
				 "many names",
				 ".macro other; fn a_name_that_takes_up_room_\\@; ret\n.endm\n" FREE
				 ".rept 40000; other; .endr; " MALLOC });
}

static void a_32_bit_file_is_refused(void **state)
{
	run_command("echo ret | " X86_TOOLS "as --32 -o a.o && " X86_TOOLS
		    "ld -m elf_i386 -shared a.o -o a.so");

	AUTO(foreign_file_release) struct foreign_file *file = fixture_file("a.so");
	struct allocator_sites sites;
	struct error err;

	assert_int_equal(allocator_sites_find(file, &sites, &err), -EOPNOTSUPP);
	assert_string_equal(err.text, "it is 32-bit code");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCRATCH_TEST(x86_sites_are_where_they_are_marked),
		SCRATCH_TEST(arm64_sites_are_where_they_are_marked),
		SCRATCH_TEST(names_are_found_among_megabytes_of_others),
		SCRATCH_TEST(a_32_bit_file_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

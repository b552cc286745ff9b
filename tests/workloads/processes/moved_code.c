/*
 * moved_code LIBRARY leaf|caller MS: closes the library unused, and moves generated code to where
 * its run() lay, which the kernel does not report. That code spins, or calls callee().
 */
#include <dlfcn.h>
#include <string.h>
#include <sys/mman.h>

#include "../workload.h"

#define CODE_BYTES (2 * (size_t)getpagesize())

#ifdef __x86_64__
/* dec %rdi; jnz back; ret */
static const unsigned char leaf[] = { 0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3 };
/* push %rbp; mov %rsp,%rbp; call *%rsi; pop %rbp; ret */
static const unsigned char caller[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd6, 0x5d, 0xc3 };
#else
/* subs x0, x0, #1; b.ne back; ret */
static const uint32_t leaf[] = { 0xf1000400, 0x54ffffe1, 0xd65f03c0 };
/* stp x29, x30, [sp, #-16]!; mov x29, sp; blr x1; ldp x29, x30, [sp], #16; ret */
static const uint32_t caller[] = { 0xa9bf7bfd, 0x910003fd, 0xd63f0020, 0xa8c17bfd, 0xd65f03c0 };
#endif

FRAME void callee(long count)
{
	burn_ms(count / 1000000);
}

int main(int argc, char **argv)
{
	wait_for_start();

	char *code = mmap(NULL, CODE_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	void *library = argc > 2 ? dlopen(argv[1], RTLD_NOW) : NULL;
	char *run = library ? dlsym(library, "run") : NULL;

	if (!run || dlclose(library) != 0 ||
	    mremap(code, CODE_BYTES, CODE_BYTES, MREMAP_MAYMOVE | MREMAP_FIXED,
		   run - (uintptr_t)run % (uintptr_t)getpagesize()) == MAP_FAILED)
		return 1;
	if (strcmp(argv[2], "leaf") == 0)
		memcpy(run, leaf, sizeof(leaf));
	else
		memcpy(run, caller, sizeof(caller));
	__builtin___clear_cache(run, run + sizeof(caller));
	FOR_CPU_MS(number_argument(argc, argv, 3, 200))
		((void (*)(long, void (*)(long)))run)(1000000, callee);
	return 0;
}

/*
 * frameless_jit MS [CODE_MS]: main > serve > evaluate > generated code > helper. With CODE_MS, the
 * code lasts that long, and then other code with another size of frame takes its address: in a new
 * mapping, or with IN_PLACE in the same one, at whose end an allocator counts its blocks.
 *
 * The code keeps no frame pointer, and leaves that of serve() alone, so going by it drops
 * evaluate(). Its frame lies over those of decoy_outer > decoy_inner, and leaves their return
 * addresses as they were. Those follow indirect calls, and lead by CFI exactly to the outermost
 * frame.
 */
#include <alloca.h>
#include <string.h>
#include <sys/mman.h>

#include "../workload.h"

#ifndef ROUNDS
#define ROUNDS 300000
#endif
#define PAGE_BYTES 4096

#ifdef __x86_64__
#define BODY(bytes) \
	"sub $" #bytes ", %rsp\n 1: dec %rdi\n jnz 1b\n call *%rsi\n add $" #bytes ", %rsp\n ret\n"
#else
#define BODY(bytes)                                                                           \
	"sub sp, sp, " #bytes " + 8\n str x30, [sp]\n 1: subs x0, x0, 1\n b.ne 1b\n blr x1\n" \
	"ldr x30, [sp]\n add sp, sp, " #bytes " + 8\n ret\n"
#endif

#ifdef IN_PLACE
#define LARGE_BODY BODY(536) /* by the size of evaluate()'s frame */
#else
#define LARGE_BODY BODY(1032)
#endif

__asm__(".section .rodata\n small_frame:\n" BODY(520) "large_frame:\n" LARGE_BODY
						      ".skip 64\n.text");
extern const char small_frame[], large_frame[];

typedef void step(long rounds, void (*then)(void));

FRAME void helper(void)
{
	count_to(ROUNDS);
}

FRAME void nothing(void)
{
}

FRAME void decoy_inner(long rounds, void (*then)(void))
{
	then();
}

FRAME void decoy_outer(long rounds, void (*then)(void))
{
	step *volatile inner = decoy_inner;

	inner(rounds, nothing);
}

/* One call enters both. */
FRAME void evaluate(step *function)
{
	function(ROUNDS, helper);
}

FRAME void serve(size_t bytes, step *code, long ms)
{
	char *scratch = alloca(bytes);

	keep(scratch);
	FOR_CPU_MS(ms) {
#ifndef NO_DECOYS
		evaluate(decoy_outer);
#endif
		evaluate(code);
	}
}

int main(int argc, char **argv)
{
	long ms = number_argument(argc, argv, 1, 400), code_ms = number_argument(argc, argv, 2, ms);
	char *code = NULL;

	wait_for_start();
	for (long turn = 0; turn < ms / code_ms; turn++) {
		if (!code)
			code = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC,
				    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		if (code == MAP_FAILED)
			return 1;
		memcpy(code, turn % 2 ? large_frame : small_frame, 64);
		__builtin___clear_cache(code, code + 64);
		serve(100, (step *)code, code_ms);
#ifdef IN_PLACE
		memcpy(code + PAGE_BYTES - sizeof(turn), &turn, sizeof(turn));
#else
		munmap(code, PAGE_BYTES);
		code = NULL;
#endif
	}
	return 0;
}

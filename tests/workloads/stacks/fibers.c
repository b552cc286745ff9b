/*
 * fibers HOW [MS] [DEPTH]: task_main > handle, DEPTH times > crunch, on a stack of its own. HOW is
 * the way in which it gets there, as libraries of fibers have them:
 *
 *   context  makecontext()
 *   local    the same, on a stack that lies within the thread's own
 *   poison   a jump, with a number for a return address
 *   edge     a jump, from the very end of the mapping
 *   stub     a call from code without CFI, with the frame pointer of the fiber's maker
 */
#include <alloca.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "../workload.h"

#define STACK_BYTES (1L << 20)
#define GUARD_BYTES (64L << 10)

#ifdef __x86_64__
__asm__("poison: mov %rdi, %rsp\n movabs $0xdeaddeaddeaddead, %rax\n push %rax\n jmp *%rsi\n"
	"edge: mov %rdi, %rsp\n jmp *%rsi\n"
	"stub: mov %rdi, %rsp\n call *%rsi\n ud2\n");
#else
__asm__("poison: mov sp, x0\n mov x30, 0xdea\n br x1\n"
	"edge: mov sp, x0\n mov x30, 0\n br x1\n"
	"stub: mov sp, x0\n blr x1\n brk 0\n");
#endif

void poison(char *top, void (*entry)(void));
void edge(char *top, void (*entry)(void));
void stub(char *top, void (*entry)(void));

static long ms, depth;

FRAME void crunch(void)
{
	burn_ms(ms);
	_exit(0);
}

FRAME void handle(long more) /* NOLINT(misc-no-recursion) */
{
	char local[1000];

	memset(local, 1, sizeof(local));
	keep(local);
	if (more > 1)
		handle(more - 1);
	else
		crunch();
}

#ifdef OPAQUE_FRAME
/* Without CFI, a symbol or a way to a return. It clears its 1,032 bytes. */
__asm__(".text\n ud2\n .Lopaque: sub $1032, %rsp\n mov %rsp, %rdi\n mov $1032, %ecx\n"
	"xor %eax, %eax\n rep stosb\n 1: call crunch\n jmp 1b\n"
	".data\n opaque: .quad .Lopaque\n .text");
extern void (*opaque)(void);
#endif

FRAME void task_main(void)
{
#ifdef OPAQUE_FRAME
	opaque();
#endif
	handle(depth);
}

FRAME void start(const char *how, char *stack, size_t bytes)
{
	static ucontext_t task;
	char *scratch = alloca(strlen(how)); /* for a frame pointer */

	keep(scratch);
	if (strcmp(how, "poison") == 0)
		poison(stack + bytes, task_main);
	if (strcmp(how, "edge") == 0)
		edge(stack + bytes, task_main);
	if (strcmp(how, "stub") == 0)
		stub(stack + bytes, task_main);
	getcontext(&task);
	task.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = bytes };
	makecontext(&task, task_main, 0);
	setcontext(&task);
}

int main(int argc, char **argv)
{
	char local[GUARD_BYTES];
	char *stack = mmap(NULL, STACK_BYTES + GUARD_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS,
			   -1, 0);

	ms = number_argument(argc, argv, 2, 200);
	depth = number_argument(argc, argv, 3, 1);
	mprotect(stack, STACK_BYTES, PROT_READ | PROT_WRITE);
	wait_for_start();
	if (strcmp(argv[1], "local") == 0)
		start(argv[1], local, sizeof(local));
	start(argv[1], stack, STACK_BYTES);
	return 1;
}

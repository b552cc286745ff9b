/*
 * assembly [MS]: main > solve > multiply > each kernel in turn. The kernels have no CFI, or CFI
 * that is told nothing, and overwrite the frame pointer that multiply() cannot be unwound without.
 */
#include <alloca.h>

#include "../workload.h"

#ifndef ROUNDS
#define ROUNDS 300000
#endif

#define KERNEL(name, body)                                                            \
	__asm__(".text\n.type " #name ", %function\n" #name ":\n" body ".size " #name \
		", .-" #name);                                                        \
	void name(long rounds, void (*rest)(void))

#ifdef __x86_64__
#define LOOP "mov %rdi, %rbp\n 1: dec %rbp\n jnz 1b\n"

KERNEL(sp_in_register, "push %rbp\n push %rbx\n mov %rsp, %rbx\n sub $9000, %rsp\n"
		       "and $-4096, %rsp\n" LOOP "mov %rbx, %rsp\n pop %rbx\n pop %rbp\n ret\n");
KERNEL(sp_in_slot,
       "push %rbp\n mov %rsp, %rax\n and $-64, %rsp\n sub $192, %rsp\n"
       "mov %rax, 128(%rsp)\n xor %eax, %eax\n" LOOP "mov 128(%rsp), %rsp\n pop %rbp\n ret\n");
KERNEL(empty_tables, ".cfi_startproc\n push %rbp\n push $0\n push $0\n" LOOP
		     "add $16, %rsp\n pop %rbp\n ret\n .cfi_endproc\n");
/* It ends in another function's code, with its frame still there. */
KERNEL(goes_on_elsewhere, "push %rbp\n push $0\n" LOOP "jmp *%rsi\n");
__asm__("second_half: pop %rax\n pop %rbp\n ret\n");
#else
#define LOOP "mov x29, x0\n mov x30, x0\n 1: subs x29, x29, 1\n b.ne 1b\n"
#define PUSH "stp x29, x30, [sp, -32]!\n"
#define POP "ldp x29, x30, [sp], 32\n ret\n"

KERNEL(sp_in_register, PUSH "str x19, [sp, 16]\n mov x19, sp\n sub x9, sp, 2, lsl 12\n"
			    "and sp, x9, -4096\n" LOOP "mov sp, x19\n ldr x19, [sp, 16]\n" POP);
KERNEL(sp_in_slot, PUSH "mov x10, sp\n sub x9, sp, 192\n and sp, x9, -64\n str x10, [sp, 128]\n"
			"mov x10, 0\n" LOOP "ldr x10, [sp, 128]\n mov sp, x10\n" POP);
KERNEL(empty_tables, ".cfi_startproc\n" PUSH LOOP POP ".cfi_endproc\n");
KERNEL(goes_on_elsewhere, PUSH LOOP "br x1\n");
__asm__("second_half:\n" POP);
#endif

__attribute__((visibility("hidden"))) void second_half(void);

FRAME void multiply(size_t bytes)
{
	char *scratch = alloca(bytes);

	keep(scratch);
	sp_in_register(ROUNDS, NULL);
	sp_in_slot(ROUNDS, NULL);
	empty_tables(ROUNDS, NULL);
	goes_on_elsewhere(ROUNDS, second_half);
}

FRAME void solve(long ms)
{
	FOR_CPU_MS(ms)
		multiply(100);
}

int main(int argc, char **argv)
{
	wait_for_start();
	solve(number_argument(argc, argv, 1, 400));
	return 0;
}

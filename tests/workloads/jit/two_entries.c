/*
 * two_entries stale|nested: two calls enter generated code, and only that of calls_plain() can be
 * traced to its return. The frame of the other, below second_leaf(), has that call's return address
 * inside it (stale) or above it (nested). For x86-64.
 */
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>

#include "../workload.h"

#define PAGE_BYTES 4096
#define CODE_BYTES 64L
#define ROUNDS 300000

__asm__(".section .rodata\n"
	"plain_code: push %rbp\n xor %ebp, %ebp\n call *%rdi\n pop %rbp\n ret\n .skip 64\n"
	"jumping_code: sub $120, %rsp\n mov %rsi, (%rsp)\n call *%rdi\n mov (%rsp), %rsi\n"
	"xor %eax, %eax\n jmp *(%rsi, %rax, 8)\n"
	"jumping_end: add $120, %rsp\n ret\n .skip 64\n"
	".text");
extern const char plain_code[], jumping_code[], jumping_end[];

typedef void entry(void (*then)(void), char **table);

static entry *volatile plain, *volatile jumping;
static char *table[1];

FRAME void first_leaf(void)
{
	count_to(ROUNDS);
}

FRAME void second_leaf(void)
{
	count_to(ROUNDS + 1);
}

FRAME void calls_plain(void (*then)(void))
{
	plain(then, NULL);
}

FRAME void calls_jumping(void)
{
	jumping(second_leaf, table);
}

FRAME void wrapper(void)
{
	calls_plain(first_leaf);
}

int main(int argc, char **argv)
{
	wait_for_start();

	char *code = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (argc < 2 || code == MAP_FAILED)
		return 1;
	plain = (entry *)memcpy(code + CODE_BYTES, plain_code, CODE_BYTES);
	jumping = (entry *)memcpy(code + 2 * CODE_BYTES, jumping_code, CODE_BYTES);
	table[0] = code + 2 * CODE_BYTES + ((uintptr_t)jumping_end - (uintptr_t)jumping_code);

	bool is_nested = strcmp(argv[1], "nested") == 0;
	FOR_CPU_MS(600) {
		wrapper();
		if (is_nested)
			calls_plain(calls_jumping);
		else
			calls_jumping();
	}
	return 0;
}

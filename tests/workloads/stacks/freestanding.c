/* Needs no C library, so clang can build it for any processor. It runs until it is killed. */

#define FRAME __attribute__((noinline)) static

void _start(void);

/* Not 0: Linux 5.10 cannot load a program whose only data is bss. */
static volatile unsigned int rounds = 1;

FRAME void inner(void)
{
	for (int i = 0; i < 1000000; i++)
		rounds++;
}

FRAME void outer(void)
{
	inner();
	rounds++;
}

void _start(void)
{
	for (;;)
		outer();
}

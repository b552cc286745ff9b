/* native MS: works in a function whose number is rewritten in each copy of the binary. */
#include <stdlib.h>
#include <time.h>

static __attribute__((noinline)) void soak_native_00000000(long ms)
{
	for (clock_t end = clock() + ms * CLOCKS_PER_SEC / 1000; clock() < end;)
		for (volatile int i = 0; i < 10000; i++)
			;
}

int main(int argc, char **argv)
{
	soak_native_00000000(argc > 1 ? strtol(argv[1], NULL, 10) : 0);
	return 0;
}

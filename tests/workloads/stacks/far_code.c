/* far_code: main > exported > distant > inner. A linker flag can give distant its own segment. */
#include "../workload.h"

void exported(void);

FRAME void inner(void)
{
	burn_ms(200);
}

__attribute__((section(".distant"))) FRAME void distant(void)
{
	inner();
}

__attribute__((noinline)) void exported(void)
{
	distant();
}

/* With -fno-toplevel-reorder, this follows the exported function. */
FRAME void neighbour(void)
{
	burn_ms(100);
}

int main(void)
{
	wait_for_start();
	exported();
	neighbour();
	return 0;
}

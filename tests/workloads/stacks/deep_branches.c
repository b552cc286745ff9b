/* deep_branches MS [LEVELS]: main > so often left or right > tip, by a random path. */
#include "../workload.h"

static uint64_t state = 1;

/* NOLINTBEGIN(misc-no-recursion) */
FRAME void left(int levels);
FRAME void right(int levels);

FRAME void tip(void)
{
	count_to(100000);
}

NO_FRAME void branch(int levels)
{
	state = state * 6364136223846793005 + 1;
	if (levels == 0)
		tip();
	else if (state >> 63)
		left(levels - 1);
	else
		right(levels - 1);
	keep(NULL);
}

FRAME void left(int levels)
{
	branch(levels);
}

FRAME void right(int levels)
{
	branch(levels);
}
/* NOLINTEND(misc-no-recursion) */

int main(int argc, char **argv)
{
	wait_for_start();
	FOR_CPU_MS(number_argument(argc, argv, 1, 200))
		branch((int)number_argument(argc, argv, 2, 300));
	return 0;
}

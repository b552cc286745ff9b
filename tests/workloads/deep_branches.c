/* deep_branches MS: main > 300 times left or right > tip, by a random path. Stacks share little. */
#include "workload.h"

#define LEVELS 300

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
		branch(LEVELS);
	return 0;
}

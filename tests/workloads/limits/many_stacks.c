/* many_stacks MS: main > 24 times zero or one > tip, by a path that never repeats. */
#include "../workload.h"

#define LEVELS 24

/* NOLINTBEGIN(misc-no-recursion) */
FRAME void zero(uint32_t path, int levels);
FRAME void one(uint32_t path, int levels);

FRAME void tip(void)
{
	char local[16]; /* gcc sets up no frame pointer in a function that has no use for a frame */

	keep(local);
	count_to(10000);
}

NO_FRAME void branch(uint32_t path, int levels)
{
	if (levels == 0)
		tip();
	else if (path & 1)
		one(path >> 1, levels - 1);
	else
		zero(path >> 1, levels - 1);
}

FRAME void zero(uint32_t path, int levels)
{
	branch(path, levels);
}

FRAME void one(uint32_t path, int levels)
{
	branch(path, levels);
}
/* NOLINTEND(misc-no-recursion) */

int main(int argc, char **argv)
{
	uint32_t path = 0;

	wait_for_start();
	FOR_CPU_MS(number_argument(argc, argv, 1, 200))
		for (int i = 0; i < 100; i++)
			branch(path++, LEVELS);
	return 0;
}

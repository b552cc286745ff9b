/* recursion DEPTH [MS]: main > descend, DEPTH times > bottom. */
#include "../workload.h"

FRAME void bottom(long ms)
{
#ifdef WAITS_AT_BOTTOM
	wait_for_start();
#endif
	burn_ms(ms);
}

FRAME void descend(long depth, long ms) /* NOLINT(misc-no-recursion) */
{
	char local[16];

	keep(local);
	if (depth > 1)
		descend(depth - 1, ms);
	else
		bottom(ms);
}

int main(int argc, char **argv)
{
#ifndef WAITS_AT_BOTTOM
	wait_for_start();
#endif
	descend(number_argument(argc, argv, 1, 1), number_argument(argc, argv, 2, 200));
	return 0;
}

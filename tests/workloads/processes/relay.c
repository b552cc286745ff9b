/* relay MS [COMMAND...]: main > outer > inner, and then becomes the command. */
#include "../workload.h"

FRAME void inner(long ms)
{
	burn_ms(ms);
}

FRAME void outer(long ms)
{
	inner(ms);
}

int main(int argc, char **argv)
{
	wait_for_start();
	outer(number_argument(argc, argv, 1, 100));
	return argc > 2 ? execv(argv[2], argv + 2) : 0;
}

/* spin [MS]: main > outer > inner. */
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
	outer(number_argument(argc, argv, 1, 200));
	return 0;
}

/* inlined [MS]: main > host > middle > leaf > callee, with middle and leaf inlined. */
#include "../workload.h"

FRAME void callee(long ms)
{
	burn_ms(ms);
}

NO_FRAME void leaf(long ms)
{
	callee(ms);
}

NO_FRAME void middle(long ms)
{
	leaf(ms);
}

FRAME void host(long ms)
{
	middle(ms);
}

int main(int argc, char **argv)
{
	wait_for_start();
	host(number_argument(argc, argv, 1, 200));
	return 0;
}

/* nap MS: like spin, but it sleeps in main > outer > inner, and prints for how long. */
#include "../stopwatch.h"

FRAME void inner(long ms)
{
	usleep(ms * 1000);
}

FRAME void outer(long ms)
{
	TIME_CALL(inner, ms);
}

int main(int argc, char **argv)
{
	wait_for_start();
	outer(number_argument(argc, argv, 1, 300));
	return 0;
}

/* Spends 60, 30 and 10% of a second in three functions, and prints its CPU time in ms. */
#include "../workload.h"

FRAME void sixty(void)
{
	burn_ms(600);
}

FRAME void thirty(void)
{
	burn_ms(300);
}

FRAME void ten(void)
{
	burn_ms(100);
}

int main(void)
{
	wait_for_start();
	sixty();
	thirty();
	ten();
	printf("%ld\n", cpu_time_ms(CLOCK_PROCESS_CPUTIME_ID));
	return 0;
}

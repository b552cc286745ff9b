/* A library for `plugins`. -DWORK=NAME gives the one function that differs between builds. */
#include "../workload.h"

#ifndef WORK
#define WORK work
#endif

void run(long ms);
void run_briefly(void);

FRAME void WORK(long ms)
{
	count_to(150000);
	burn_ms(ms);
}

void run(long ms)
{
	WORK(ms);
}

void run_briefly(void)
{
	WORK(0);
}

/*
 * main > ends_in_call > never_returns. Built in this order and without padding, the return address
 * into ends_in_call is the first byte of neighbour.
 */
#include "../workload.h"

__attribute__((noreturn)) FRAME void never_returns(void)
{
	burn_ms(200);
	_exit(0);
}

FRAME void ends_in_call(void)
{
	char local[200];

	keep(local);
	never_returns();
}

FRAME void neighbour(void)
{
	keep(NULL);
}

int main(void)
{
	neighbour();
	wait_for_start();
	ends_in_call();
	return 1;
}

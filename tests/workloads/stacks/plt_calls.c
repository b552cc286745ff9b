/*
 * main > call_labs > labs, which is so short that the PLT takes much of the time.
 *
 * Built with -fno-pie, a function's address is that of its PLT stub. The call is indirect because
 * QEMU seldom takes an interrupt after a direct one.
 */
#include "../workload.h"

FRAME void call_labs(void)
{
	long (*volatile stub)(long) = labs;

	FOR_CPU_MS(400)
		for (long i = 0; i < 100000; i++)
			stub(i);
}

int main(void)
{
	wait_for_start();
	call_labs();
	return 0;
}

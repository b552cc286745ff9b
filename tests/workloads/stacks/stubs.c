/*
 * stubs [time]: main > call_stub > a PLT stub, or main > call_time > the vDSO.
 *
 * A stub is one instruction, which samples may never hit. So this one jumps to itself: without PIE,
 * the address of an IFUNC is that of its stub.
 */
#include <signal.h>
#include <sys/time.h>

#include "../workload.h"

#define WORK_MS 200

void endless(void) __attribute__((ifunc("resolve_endless")));

__attribute__((used)) static void (*resolve_endless(void))(void)
{
	return endless;
}

static void leave(int signal_number)
{
	_exit(0);
}

FRAME void call_stub(void)
{
	signal(SIGPROF, leave);
	setitimer(ITIMER_PROF, &(struct itimerval){ .it_value.tv_usec = WORK_MS * 1000L }, NULL);
	endless();
}

FRAME void call_time(void)
{
	FOR_CPU_MS(WORK_MS)
		for (int i = 0; i < 100000; i++)
			time(NULL);
}

int main(int argc, char **argv)
{
	wait_for_start();
	if (argc > 1)
		call_time();
	else
		call_stub();
	return 0;
}

/*
 * signal_handler [alternate [sleeps]]: main > interrupted > trap_at_entry, and in its handler >
 * in_handler, which works or sleeps.
 *
 * The signal comes at the first byte of trap_at_entry. That is no return address: an unwinder that
 * takes 1 off it lands in the function before.
 */
#include <signal.h>

#include "../workload.h"

static int sleeps;

FRAME void in_handler(void)
{
	if (sleeps)
		pause();
	burn_ms(200);
}

FRAME void handler(int signal_number)
{
	in_handler();
	_exit(0);
}

FRAME void trap_at_entry(void)
{
	__builtin_trap();
}

FRAME void interrupted(void)
{
	trap_at_entry();
}

int main(int argc, char **argv)
{
	static char memory[256 * 1024];
	stack_t alternate = { .ss_sp = memory, .ss_size = sizeof(memory) };
	struct sigaction action = { .sa_handler = handler, .sa_flags = argc > 1 ? SA_ONSTACK : 0 };

	if (sigaltstack(&alternate, NULL) || sigaction(SIGILL, &action, NULL) ||
	    sigaction(SIGTRAP, &action, NULL))
		abort();
	sleeps = argc > 2;
	wait_for_start();
	interrupted();
	return 1;
}

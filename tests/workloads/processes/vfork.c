/*
 * main > spawn > vfork, over and over; then one child works in main > spawn > in_child.
 * While vfork runs, its return address is in a register, since the child overwrites the stack.
 */
#include <sys/wait.h>

#include "../workload.h"

FRAME void in_child(long ms)
{
	burn_ms(ms);
}

FRAME void spawn(long child_ms)
{
	pid_t child = vfork(); /* NOLINT(*.vfork,bugprone-unsafe-functions,cert-msc*) */

	if (child == 0) {
		if (child_ms)
			in_child(child_ms); /* NOLINT(clang-analyzer-unix.Vfork) */
		_exit(0);
	}
	waitpid(child, NULL, 0);
}

int main(void)
{
	wait_for_start();
	FOR_CPU_MS(150)
		spawn(0);
	spawn(100);
	return 0;
}

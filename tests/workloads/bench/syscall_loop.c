/* syscall_loop MS: calls getppid, and prints how often for each second of its CPU time. */
#include "../workload.h"

#define CALLS_PER_LOOK 2000

int main(int argc, char **argv)
{
	long ms = number_argument(argc, argv, 1, 200), calls = 0;

	wait_for_start();
	FOR_CPU_MS(ms) {
		for (int i = 0; i < CALLS_PER_LOOK; i++)
			getppid();
		calls += CALLS_PER_LOOK;
	}
	printf("%ld\n", calls * 1000 / ms);
	return 0;
}

/* bursts COUNT WORK_MS PAUSE_MS: main > burst, between pauses. Prints the CPU time in burst, in us.
 */
#include "../workload.h"

NO_FRAME long cpu_time_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

FRAME long burst(long ms)
{
	long start_us = cpu_time_us();

	while (cpu_time_us() < start_us + ms * 1000)
		count_to(50000);
	return cpu_time_us() - start_us;
}

int main(int argc, char **argv)
{
	long total_us = 0;

	wait_for_start();
	for (long i = number_argument(argc, argv, 1, 1); i > 0; i--) {
		total_us += burst(number_argument(argc, argv, 2, 1));
		usleep((useconds_t)number_argument(argc, argv, 3, 0) * 1000);
	}
	printf("%ld\n", total_us);
	return 0;
}

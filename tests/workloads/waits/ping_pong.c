/*
 * ping_pong MS [threads]: two processes, or threads, pass a byte to and fro through pipes as fast
 * as they can. Prints the time of `ping` and of `pong`, and on stderr the round trips a second.
 */
#include <pthread.h>
#include <stdbool.h>
#include <sys/wait.h>

#include "../stopwatch.h"

static int there[2], back[2];
static double trips_a_second;

FRAME void ping(long ms)
{
	int64_t start_ns = clock_ns(CLOCK_MONOTONIC), elapsed_ns, trips = 0;
	char go_on = true;

	do {
		for (int i = 0; i < 100; i++, trips++)
			if (write(there[1], &go_on, 1) != 1 || read(back[0], &go_on, 1) != 1)
				exit(1);
		elapsed_ns = clock_ns(CLOCK_MONOTONIC) - start_ns;
	} while (elapsed_ns < ms * 1000000);
	trips_a_second = 1e9 * (double)trips / (double)elapsed_ns;
	if (write(there[1], "", 1) != 1)
		exit(1);
}

FRAME void pong(int from, int to)
{
	char go_on;

	while (read(from, &go_on, 1) == 1 && go_on && write(to, &go_on, 1) == 1)
		;
}

FRAME void *partner(void *unused)
{
	TIME_CALL(pong, there[0], back[1]);
	return NULL;
}

int main(int argc, char **argv)
{
	bool use_threads = argc > 2;
	pthread_t thread;

	wait_for_start();
	if (pipe(there) || pipe(back))
		return 1;
	if (use_threads) {
		pthread_create(&thread, NULL, partner, NULL);
	} else if (fork() == 0) {
		partner(NULL);
		return 0;
	}
	TIME_CALL(ping, number_argument(argc, argv, 1, 1000));
	if (use_threads)
		pthread_join(thread, NULL);
	else
		wait(NULL);
	fprintf(stderr, "%.0f\n", trips_a_second);
	return 0;
}

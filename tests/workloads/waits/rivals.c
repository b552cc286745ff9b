/*
 * rivals MS THREADS [NAP_US]: so many threads work on one CPU, until the first has used MS of it.
 * With NAP_US, one more wakes up that often.
 */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "../workload.h"

#define MAX_THREADS 16

static atomic_bool is_over;

FRAME void *rival(void *unused)
{
	while (!is_over)
		;
	return NULL;
}

FRAME void *napper(void *us)
{
	while (!is_over)
		usleep(*(long *)us);
	return NULL;
}

FRAME void work(long ms)
{
	burn_ms(ms);
}

int main(int argc, char **argv)
{
	long count = number_argument(argc, argv, 2, 1), nap_us = number_argument(argc, argv, 3, 0);
	pthread_t threads[MAX_THREADS];
	cpu_set_t only;

	CPU_ZERO(&only);
	CPU_SET(sched_getcpu(), &only);
	if (count >= MAX_THREADS || sched_setaffinity(0, sizeof(only), &only))
		return 1;
	wait_for_start();
	for (long i = !nap_us; i < count; i++) {
		if (pthread_create(&threads[i], NULL, i ? rival : napper, &nap_us))
			return 1;
	}
	work(number_argument(argc, argv, 1, 300));
	is_over = true;
	for (long i = !nap_us; i < count; i++)
		pthread_join(threads[i], NULL);
	return 0;
}

/*
 * crowd THREADS MS [NAP_US]: starts the threads at the release. For MS, each takes turns in
 * member > works and member > naps. It prints the sum of their lives from pthread_create() on: up
 * to their return from member, and up to when they were joined, which includes their exits.
 */
#include <pthread.h>

#include "../stopwatch.h"

#define STACK_BYTES (256 << 10)

static pthread_barrier_t start;
static _Atomic(int) is_over;
static long nap_us;

FRAME void works(void)
{
	count_to(50000);
}

FRAME void naps(void)
{
	usleep(nap_us);
	keep(NULL);
}

FRAME void *member(void *watch)
{
	pthread_barrier_wait(&start);
	while (!is_over) {
		works();
		naps();
	}
	stopwatch_stop(watch);
	return NULL;
}

int main(int argc, char **argv)
{
	long count = number_argument(argc, argv, 1, 100);
	pthread_t *threads = calloc(count, sizeof(*threads));
	struct stopwatch *lives = calloc(count, sizeof(*lives)), sum = { 0 }, joined = { 0 };
	pthread_attr_t attr;

	nap_us = number_argument(argc, argv, 3, 2000);
	pthread_attr_init(&attr);
	pthread_attr_setstacksize(&attr, STACK_BYTES);
	pthread_barrier_init(&start, NULL, count + 1);
	wait_for_start();
	stopwatch_start(&sum);

	int64_t start_ns = -sum.wall_ns; /* keeps the sum of times small */
	for (long i = 0; i < count; i++) {
		lives[i].wall_ns = -clock_ns(CLOCK_MONOTONIC);
		joined.wall_ns += lives[i].wall_ns + start_ns;
		if (pthread_create(&threads[i], &attr, member, &lives[i]) != 0)
			exit(1);
	}
	pthread_barrier_wait(&start);
	usleep(1000 * number_argument(argc, argv, 2, 1000));
	is_over = 1;
	for (long i = 0; i < count; i++) {
		pthread_join(threads[i], NULL);
		joined.wall_ns += clock_ns(CLOCK_MONOTONIC) - start_ns;
		sum.wall_ns += lives[i].wall_ns;
		sum.cpu_ns += lives[i].cpu_ns;
	}
	stopwatch_stop(&sum);
	stopwatch_print(&sum, "lives");
	stopwatch_print(&joined, "joined");
	free(threads);
	free(lives);
	return 0;
}

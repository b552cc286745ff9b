/* threads CPU CPU: a thread named "left" runs in_left on one CPU, "right" in_right on the other. */
#include <pthread.h>
#include <sched.h>

#include "../workload.h"

static pthread_barrier_t start;

FRAME void *in_left(void *unused)
{
	pthread_barrier_wait(&start);
	burn_ms(200);
	return NULL;
}

FRAME void *in_right(void *unused)
{
	pthread_barrier_wait(&start);
	burn_ms(200);
	return NULL;
}

static pthread_t start_thread(const char *name, long cpu, void *(*run)(void *))
{
	pthread_t thread;
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(cpu, &cpus);
	if (pthread_create(&thread, NULL, run, NULL) || pthread_setname_np(thread, name) ||
	    pthread_setaffinity_np(thread, sizeof(cpus), &cpus))
		abort();
	return thread;
}

int main(int argc, char **argv)
{
	pthread_barrier_init(&start, NULL, 3);
	pthread_t left = start_thread("left", number_argument(argc, argv, 1, 0), in_left);
	pthread_t right = start_thread("right", number_argument(argc, argv, 2, 0), in_right);

	wait_for_start();
	pthread_barrier_wait(&start);
	pthread_join(left, NULL);
	pthread_join(right, NULL);
	return 0;
}

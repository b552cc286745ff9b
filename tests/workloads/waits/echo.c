/*
 * echo MS: whenever a thread on the first CPU has been interrupted, one on the second spends a
 * moment in react(), as a server would wait for its client. It prints the percentage of the second
 * thread's CPU time that those moments took, at most.
 */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "../stopwatch.h"

#define INTERRUPTION_NS 3000
#define REACTION_NS 120000

static atomic_bool was_interrupted, is_over;

static void move_to_cpu(const cpu_set_t *allowed, int nth)
{
	cpu_set_t one = { 0 };

	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		if (CPU_ISSET(cpu, allowed) && nth-- == 0)
			CPU_SET(cpu, &one);
	}
	sched_setaffinity(0, sizeof(one), &one);
}

FRAME void *notice_interruptions(void *allowed)
{
	move_to_cpu(allowed, 0);
	for (int64_t last_ns = 0; !is_over;) {
		int64_t now_ns = clock_ns(CLOCK_MONOTONIC);

		if (now_ns - last_ns > INTERRUPTION_NS)
			was_interrupted = true;
		last_ns = now_ns;
	}
	return NULL;
}

FRAME void react(void)
{
	for (int64_t end_ns = clock_ns(CLOCK_MONOTONIC) + REACTION_NS;
	     clock_ns(CLOCK_MONOTONIC) < end_ns;)
		;
}

FRAME int64_t listen(long ms)
{
	int64_t reactions = 0;

	FOR_CPU_MS(ms) {
		for (int i = 0; i < 100000; i++) {
			if (was_interrupted) {
				was_interrupted = false;
				react();
				reactions++;
			}
		}
	}
	return reactions;
}

int main(int argc, char **argv)
{
	long ms = number_argument(argc, argv, 1, 1000);
	cpu_set_t allowed;
	pthread_t other;

	sched_getaffinity(0, sizeof(allowed), &allowed);
	wait_for_start();
	pthread_create(&other, NULL, notice_interruptions, &allowed);
	move_to_cpu(&allowed, 1);
	printf("%ld\n", (long)(listen(ms) * REACTION_NS / 10000 / ms));
	is_over = true;
	return pthread_join(other, NULL);
}

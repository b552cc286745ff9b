/*
 * heir HOW: work goes on without the task that loaded the program.
 *   child    main > in_heir, in a child that never execs
 *   orphan   the same in a grandchild, whose elders end at once
 *   lasting-orphan   the same for a minute; it prints its pid
 *   daemon   the same, but the first works just long enough to be sampled
 *   thread   in_thread > in_heir; the main thread has ended before "ready"
 */
#include <pthread.h>
#include <string.h>
#include <sys/wait.h>

#include "../workload.h"

#define THREAD_EXIT_CODE 3

static pthread_t leader;

FRAME void in_heir(void)
{
	burn_ms(200);
}

FRAME void *in_thread(void *unused)
{
	pthread_join(leader, NULL);
	wait_for_start();
	in_heir();
	_exit(THREAD_EXIT_CODE);
	return unused;
}

int main(int argc, char **argv)
{
	const char *how = argc > 1 ? argv[1] : "child";

	if (strcmp(how, "thread") == 0) {
		pthread_t thread;

		leader = pthread_self();
		pthread_create(&thread, NULL, in_thread, NULL);
		pthread_exit(NULL);
	}

	wait_for_start();
	if (strcmp(how, "daemon") == 0)
		burn_ms(2);
	if (strcmp(how, "child") != 0) {
		for (int generation = 0; generation < 2; generation++)
			if (fork() != 0)
				_exit(0);
	} else if (fork() != 0) {
		return wait(NULL) < 0;
	}
	if (strcmp(how, "lasting-orphan") == 0) {
		printf("%d\n", getpid());
		fflush(stdout);
		FOR_CPU_MS(60000)
			in_heir();
	}
	in_heir();
	return 0;
}

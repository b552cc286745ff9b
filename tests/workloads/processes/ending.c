/*
 * ending HOW [CODE]: works a little, and then ends.
 *   exit     with CODE
 *   segv     by SIGSEGV
 *   crowd    with CODE, while many threads are alive
 *   leader   with CODE, from a thread that outlived the main one and worked in after_leader
 */
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>

#include "../workload.h"

static int exit_code;
static pthread_t leader;

static void start_thread(void *(*run)(void *))
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, run, NULL))
		abort();
}

static void *stand_by(void *unused)
{
	pause();
	return NULL;
}

FRAME void *after_leader(void *unused)
{
	pthread_join(leader, NULL);
	burn_ms(200);
	exit(exit_code);
}

int main(int argc, char **argv)
{
	const char *how = argc > 1 ? argv[1] : "exit";

	exit_code = number_argument(argc, argv, 2, 0);
	wait_for_start();
	burn_ms(50);

	if (strcmp(how, "segv") == 0) {
		setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
		raise(SIGSEGV);
	} else if (strcmp(how, "crowd") == 0) {
		for (int i = 0; i < 32; i++)
			start_thread(stand_by);
	} else if (strcmp(how, "leader") == 0) {
		leader = pthread_self();
		start_thread(after_leader);
		pthread_exit(NULL);
	}
	return exit_code;
}

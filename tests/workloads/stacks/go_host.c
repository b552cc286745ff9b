/*
 * go_host [LIBRARY]: calls the function Serve of tests/workloads/go/library, which is linked in or
 * else loaded after the start. First the main thread does, and then one with a signal stack of its
 * own, which has worked without Go before.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>

#include "../workload.h"

#ifdef IS_LINKED
void Serve(void);
#define LINKED_SERVE Serve
#else
#define LINKED_SERVE NULL
#endif

static void (*serve)(void) = LINKED_SERVE;
static __thread char scratch[5000];

FRAME void call_go(void)
{
	keep(scratch);
	FOR_CPU_MS(250) {
		if (!serve)
			exit(1);
		serve();
	}
}

FRAME void without_go(void)
{
	burn_ms(50);
}

FRAME void *other_thread(void *unused)
{
	static char signal_stack[65536];

	sigaltstack(&(stack_t){ .ss_sp = signal_stack, .ss_size = sizeof(signal_stack) }, NULL);
	without_go();
	call_go();
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	wait_for_start();
	if (!serve && argc > 1)
		serve = (void (*)(void))dlsym(dlopen(argv[1], RTLD_NOW), "Serve");
	call_go();
	return pthread_create(&thread, NULL, other_thread, NULL) || pthread_join(thread, NULL);
}

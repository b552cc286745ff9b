#include "base/threads/thread.h"

#include <signal.h>

#include "base/alloc.h"
#include "base/macros.h"
#include "base/threads/affinity.h"

#define STACK_BYTES (2 * MIB)

struct launch {
	enum pressure urgent_from;
	void *(*run)(void *);
	void *argument;
};

static void *run_launched(void *context)
{
	AUTO(free) struct launch *launch = context;

	urgency_join(launch->urgent_from);
	affinity_set(0, AFFINITY_ANY_CPU); /* its creator may be kept on one */

	void *result = launch->run(launch->argument);
	urgency_leave();
	return result;
}

int thread_start_urgent(pthread_t *thread, const char *name, enum pressure from,
			void *(*run)(void *), void *argument)
{
	struct launch *launch = xmemdup(&(struct launch){ from, run, argument }, sizeof(*launch));
	pthread_attr_t attr;
	sigset_t all;

	sigfillset(&all);
	/* Blocked, these would kill the process without running its handlers. */
	sigdelset(&all, SIGSEGV);
	sigdelset(&all, SIGBUS);
	sigdelset(&all, SIGFPE);
	sigdelset(&all, SIGILL);
	sigdelset(&all, SIGTRAP);
	pthread_attr_init(&attr);
	pthread_attr_setstacksize(&attr, STACK_BYTES);
	pthread_attr_setsigmask_np(&attr, &all);
	int rc = -pthread_create(thread, &attr, run_launched, launch);
	pthread_attr_destroy(&attr);
	if (rc == 0)
		pthread_setname_np(*thread, name);
	else
		free(launch);
	return rc;
}

int thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument)
{
	return thread_start_urgent(thread, name, PRESSURE_STARVATION, run, argument);
}

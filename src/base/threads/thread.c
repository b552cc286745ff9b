#include "base/threads/thread.h"

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/macros.h"

#define STACK_BYTES (2 * MIB)
/* From Linux 6.12, a short slice lets a waking thread preempt the running one. */
#define SHORT_SLICE_NS (100 * NS_PER_US)

int thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument)
{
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
	int rc = -pthread_create(thread, &attr, run, argument);
	pthread_attr_destroy(&attr);
	if (rc == 0)
		pthread_setname_np(*thread, name);
	return rc;
}

static bool set_schedule(int niceness, uint64_t slice_ns)
{
	/* The kernel's struct sched_attr, which glibc declares only from 2.41. */
	struct {
		uint32_t size, policy;
		uint64_t flags;
		int32_t nice;
		uint32_t priority;
		uint64_t runtime_ns, deadline_ns, period_ns;
	} attr = {
		.size = sizeof(attr),
		.policy = SCHED_OTHER,
		.nice = niceness,
		.runtime_ns = slice_ns,
	};

	/* Whoever started us with chrt is chasing a real-time hog, and knows better. */
	int policy = sched_getscheduler(0);
	return policy == SCHED_FIFO || policy == SCHED_RR ||
	       syscall(SYS_sched_setattr, 0, &attr, 0) == 0;
}

void thread_make_prompt(void)
{
	if (!set_schedule(-20, SHORT_SLICE_NS))
		set_schedule(nice(0), SHORT_SLICE_NS);
}

void thread_make_ordinary(int niceness)
{
	set_schedule(niceness, 0);
}

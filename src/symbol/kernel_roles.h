/*
 * Which frames of a kernel stack say something. One that was taken at a tracepoint ends in the
 * tracing machinery, and one of an interrupt begins with whatever happened to be running. The
 * kernel marks neither, so its functions are told by their names.
 */
#pragma once

#include "event/wait.h"

enum kernel_role {
	ROLE_OTHER,
	ROLE_TRACING,
	ROLE_SWITCH, /* has the tracepoint of switches; one of the scheduler's */
	ROLE_SCHEDULER, /* the kernel marks it __sched, which its name does not tell */
	ROLE_WAKING, /* has the tracepoint of wake-ups */
	ROLE_INTERRUPT, /* on the way into a handler */
	ROLE_RETURN, /* on the way back to what was interrupted, and so in the thread again */
	ROLE_SIGNAL, /* the thread's own work on that way, such as its exit */
	ROLE_SOFTIRQ,
	ROLE_OWN_SOFTIRQ, /* shows that a softirq does the work of the thread that runs it */
};

enum kernel_role kernel_role_of(const char *name);

/* Of each frame, innermost first. */
struct kernel_roles {
	const enum kernel_role *items;
	size_t count;
};

/* The frames from innermost up to, but without, end. */
struct kernel_span {
	size_t innermost, end;
	bool is_interrupt;
};

/*
 * The kernel leaves these out of a swept stack. They go from all, so that one wait has one stack.
 */
bool kernel_role_is_scheduler(enum kernel_role role);

struct kernel_span kernel_span_of_tracepoint(struct kernel_roles roles);
struct kernel_span kernel_span_of_wait(struct kernel_roles roles, const struct wait_start *wait);
struct kernel_span kernel_span_of_waker(struct kernel_roles roles);

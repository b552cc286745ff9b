#include "symbol/kernel_roles.h"

#include <string.h>

#include "base/macros.h"

#define MAX_TRACING_FRAMES 10

static const struct {
	const char *prefix;
	enum kernel_role role;
} roles_by_prefix[] = {
	{ "bpf_trace_run", ROLE_TRACING },
	{ "__bpf_trace_", ROLE_TRACING },
	{ "__traceiter_", ROLE_TRACING },
	{ "__schedule", ROLE_SWITCH },
	{ "__switch_to", ROLE_SCHEDULER },
	{ "cpu_switch_to", ROLE_SCHEDULER },
	{ "try_to_wake_up", ROLE_WAKING },

	{ "asm_sysvec_", ROLE_INTERRUPT },
	{ "sysvec_", ROLE_INTERRUPT },
	{ "asm_common_interrupt", ROLE_INTERRUPT },
	{ "common_interrupt", ROLE_INTERRUPT },
	{ "fred_extint", ROLE_INTERRUPT },
	{ "fred_sysvec_", ROLE_INTERRUPT },
	{ "xen_pv_evtchn_do_upcall", ROLE_INTERRUPT },
	{ "el0_irq", ROLE_INTERRUPT },
	{ "el1_irq", ROLE_INTERRUPT },
	{ "el0_interrupt", ROLE_INTERRUPT },
	{ "el1_interrupt", ROLE_INTERRUPT },
	{ "__el0_irq_handler_common", ROLE_INTERRUPT },
	{ "el0t_64_irq", ROLE_INTERRUPT },
	{ "el0t_32_irq", ROLE_INTERRUPT },
	{ "el1h_64_irq", ROLE_INTERRUPT },

	{ "irqentry_exit", ROLE_RETURN },
	{ "raw_irqentry_exit", ROLE_RETURN },
	{ "exit_to_user_mode", ROLE_RETURN },
	{ "syscall_exit_to_user_mode", ROLE_RETURN },
	{ "arm64_exit_to_user_mode", ROLE_RETURN },
	{ "do_notify_resume", ROLE_RETURN },
	{ "work_pending", ROLE_RETURN },
	{ "task_work_run", ROLE_RETURN },
	{ "resume_user_mode_work", ROLE_RETURN },
	{ "preempt_schedule_thunk", ROLE_RETURN },
	{ "preempt_schedule_notrace_thunk", ROLE_RETURN },
	{ "get_signal", ROLE_SIGNAL },

	{ "__do_softirq", ROLE_SOFTIRQ },
	{ "handle_softirqs", ROLE_SOFTIRQ },
	{ "run_ksoftirqd", ROLE_OWN_SOFTIRQ },
	/* Delivers what the thread has just sent over loopback or a veth. */
	{ "process_backlog", ROLE_OWN_SOFTIRQ },
};

enum kernel_role kernel_role_of(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(roles_by_prefix); i++) {
		const char *prefix = roles_by_prefix[i].prefix;

		if (strncmp(name, prefix, strlen(prefix)) == 0)
			return roles_by_prefix[i].role;
	}
	return ROLE_OTHER;
}

bool kernel_role_is_scheduler(enum kernel_role role)
{
	return role == ROLE_SWITCH || role == ROLE_SCHEDULER;
}

/*
 * The tracepoint's and our own program's, up to the function that has the tracepoint. Not all of
 * them need have a name, or be there. Tracing further out is what that function has interrupted.
 */
static size_t count_tracing_frames(struct kernel_roles roles, enum kernel_role traced)
{
	size_t count = 0;

	for (size_t i = 0; i < MIN(roles.count, MAX_TRACING_FRAMES); i++) {
		if (roles.items[i] == ROLE_TRACING)
			count = i + 1;
		else if (traced == ROLE_OTHER ? count : roles.items[i] == traced)
			return i;
	}
	return count;
}

struct kernel_span kernel_span_of_tracepoint(struct kernel_roles roles)
{
	return (struct kernel_span){ count_tracing_frames(roles, ROLE_OTHER), roles.count, false };
}

struct kernel_span kernel_span_of_wait(struct kernel_roles roles, const struct wait_start *wait)
{
	size_t innermost = wait->is_swept ? 0 : count_tracing_frames(roles, ROLE_SWITCH);

	/* How the scheduler got in is chance, and the stack stands for other preemptions too. */
	for (size_t i = innermost;
	     wait->state == WAIT_RUNNABLE && i < roles.count && roles.items[i] != ROLE_SIGNAL;
	     i++) {
		if (roles.items[i] == ROLE_RETURN || roles.items[i] == ROLE_INTERRUPT)
			innermost = i + 1;
	}
	return (struct kernel_span){ innermost, roles.count, false };
}

struct kernel_span kernel_span_of_waker(struct kernel_roles roles)
{
	struct kernel_span span = { count_tracing_frames(roles, ROLE_WAKING), roles.count, false };
	size_t softirq_end = 0;
	bool is_own_softirq = false;

	for (size_t i = span.innermost; i < roles.count; i++) {
		if (roles.items[i] == ROLE_RETURN || roles.items[i] == ROLE_SIGNAL)
			break;
		if (roles.items[i] == ROLE_INTERRUPT) {
			while (i < roles.count && roles.items[i] == ROLE_INTERRUPT)
				i++;
			return (struct kernel_span){ span.innermost, i, true };
		}
		if (roles.items[i] == ROLE_SOFTIRQ)
			softirq_end = i + 1;
		is_own_softirq |= roles.items[i] == ROLE_OWN_SOFTIRQ;
	}
	if (softirq_end && !is_own_softirq)
		return (struct kernel_span){ span.innermost, softirq_end, true };
	return span;
}

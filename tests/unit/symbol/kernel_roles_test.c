#include "symbol/kernel_roles.h"

#include "base/macros.h"
#include "unit.h"

#define MAX_FRAMES 12

struct chain_case {
	const char *name;
	const char *frames[MAX_FRAMES]; /* innermost first */
	const char *innermost, *outermost; /* of those that stay */
	bool is_interrupt;
};

static struct kernel_roles roles_of(const struct chain_case *chain, enum kernel_role *room)
{
	size_t count = 0;

	for (; count < MAX_FRAMES && chain->frames[count]; count++)
		room[count] = kernel_role_of(chain->frames[count]);
	return (struct kernel_roles){ room, count };
}

static void assert_span(const struct chain_case *chain, struct kernel_span span)
{
	print_message("%s\n", chain->name);
	assert_int_equal(span.is_interrupt, chain->is_interrupt);
	assert_int_equal(span.innermost < span.end, chain->innermost != NULL);
	if (!chain->innermost)
		return;
	assert_string_equal(chain->frames[span.innermost], chain->innermost);
	assert_string_equal(chain->frames[span.end - 1], chain->outermost);
}

#define WAKING "bpf_prog_1234_sample_waker", "bpf_trace_run1", "try_to_wake_up"

static void a_waker_is_a_thread_or_an_interrupt(void **state)
{
	static const struct chain_case cases[] = {
		{ "a system call",
		  { WAKING, "futex_wake", "do_syscall_64" },
		  "try_to_wake_up",
		  "do_syscall_64",
		  false },
		{ "a timer within a system call",
		  { WAKING, "hrtimer_wakeup", "sysvec_apic_timer_interrupt",
		    "asm_sysvec_apic_timer_interrupt", "copy_page", "do_syscall_64" },
		  "try_to_wake_up",
		  "asm_sysvec_apic_timer_interrupt",
		  true },
		{ "a timer within a switch",
		  { WAKING, "el1_interrupt", "el1h_64_irq", "__schedule" },
		  "try_to_wake_up",
		  "el1h_64_irq",
		  true },
		{ "a thread that is killed on its way back from an interrupt",
		  { WAKING, "do_exit", "get_signal", "asm_sysvec_reschedule_ipi" },
		  "try_to_wake_up",
		  "asm_sysvec_reschedule_ipi",
		  false },
		{ "a packet after an interrupt",
		  { WAKING, "process_backlog", "handle_softirqs", "asm_common_interrupt", "spin" },
		  "try_to_wake_up",
		  "asm_common_interrupt",
		  true },
		{ "a packet over loopback",
		  { WAKING, "process_backlog", "__do_softirq", "tcp_sendmsg" },
		  "try_to_wake_up",
		  "tcp_sendmsg",
		  false },
		{ "another's softirq in a thread",
		  { WAKING, "run_timer_softirq", "__do_softirq", "tcp_sendmsg" },
		  "try_to_wake_up",
		  "__do_softirq",
		  true },
		{ "the thread for softirqs",
		  { WAKING, "handle_softirqs", "run_ksoftirqd", "kthread" },
		  "try_to_wake_up",
		  "kthread",
		  false },
	};
	enum kernel_role room[MAX_FRAMES];

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_span(&cases[i], kernel_span_of_waker(roles_of(&cases[i], room)));
}

static void a_preempted_thread_shows_only_its_own_work(void **state)
{
	static const struct chain_case cases[] = {
		{ "in user mode",
		  { "bpf_trace_run4", "__schedule", "a_new_step", "exit_to_user_mode_loop",
		    "irqentry_exit", "asm_sysvec_apic_timer_interrupt" },
		  NULL,
		  NULL,
		  false },
		{ "in a system call",
		  { "__schedule", "irqentry_exit", "asm_sysvec_apic_timer_interrupt", "copy_page",
		    "do_syscall_64" },
		  "copy_page",
		  "do_syscall_64",
		  false },
		{ "while it exits",
		  { "bpf_trace_run4", "exit_mmap", "get_signal", "asm_sysvec_reschedule_ipi" },
		  "exit_mmap",
		  "asm_sysvec_reschedule_ipi",
		  false },
	};
	const struct wait_start wait = { .id = 1, .state = WAIT_RUNNABLE };
	enum kernel_role room[MAX_FRAMES];

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_span(&cases[i], kernel_span_of_wait(roles_of(&cases[i], room), &wait));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_waker_is_a_thread_or_an_interrupt),
		cmocka_unit_test(a_preempted_thread_shows_only_its_own_work),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/*
 * bare_timer PID HZ: interrupts a thread as a profiler's cpu-clock does, until a signal ends it.
 * The event has neither a buffer nor a program, so this is the least that a sample can cost.
 */
#include <linux/perf_event.h>
#include <signal.h>
#include <sys/syscall.h>

#include "../workload.h"

int main(int argc, char **argv)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.freq = 1,
		.sample_freq = number_argument(argc, argv, 2, 999),
	};
	sigset_t stop;
	int number;

	sigemptyset(&stop);
	sigaddset(&stop, SIGINT);
	sigprocmask(SIG_BLOCK, &stop, NULL);
	if (syscall(SYS_perf_event_open, &attr, number_argument(argc, argv, 1, 0), -1, -1, 0) < 0) {
		perror("perf_event_open");
		return 1;
	}
	fputs("sampling\n", stderr);
	return sigwait(&stop, &number);
}

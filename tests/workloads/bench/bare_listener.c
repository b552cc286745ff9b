/*
 * Asks perf for reports of new mappings, but gives it no buffer for them, until a signal ends it.
 * The kernel then prepares one for every mapping on the host: the least that following them costs.
 */
#include <linux/perf_event.h>
#include <signal.h>
#include <sys/syscall.h>

#include "../workload.h"

int main(void)
{
	struct perf_event_attr attr = { .size = sizeof(attr),
					.type = PERF_TYPE_SOFTWARE,
					.config = PERF_COUNT_SW_DUMMY,
					.mmap = 1 };
	sigset_t stop;
	int number;

	sigemptyset(&stop);
	sigaddset(&stop, SIGINT);
	sigprocmask(SIG_BLOCK, &stop, NULL);
	if (syscall(SYS_perf_event_open, &attr, -1, 0, -1, 0) < 0) {
		perror("perf_event_open");
		return 1;
	}
	fputs("listening\n", stderr);
	return sigwait(&stop, &number);
}

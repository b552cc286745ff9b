#include "base/threads/affinity.h"

#include <sched.h>
#include <unistd.h>

#define MAX_CPUS 8192

void affinity_set(pid_t tid, int cpu)
{
	cpu_set_t cpus[MAX_CPUS / CPU_SETSIZE] = { 0 };

	if (cpu != AFFINITY_ANY_CPU)
		CPU_SET_S(cpu, sizeof(cpus), cpus);
	if (cpu != AFFINITY_ANY_CPU || sched_getaffinity(getpid(), sizeof(cpus), cpus) == 0)
		sched_setaffinity(tid, sizeof(cpus), cpus);
}

/* The host's CPUs. Their numbers may have gaps, and some may be offline. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* One more than the highest number that a CPU can ever have. */
int cpus_possible(void);

struct thread_counts {
	uint64_t runnable, all;
};

/* The whole host's, at this moment. 0 if they cannot be read. */
struct thread_counts cpus_count_threads(void);

bool cpus_is_online(int cpu);

/* These fill in count entries, by CPU. Busy time leaves out what a hypervisor has stolen. */
void cpus_read_online(bool *online, int count);
void cpus_read_isolated(bool *isolated, int count); /* by isolcpus or nohz_full */
void cpus_read_busy_times(uint64_t *busy_ns, int count);

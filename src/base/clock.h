/*
 * Time in nanoseconds. Events, deadlines and durations all use the kernel's own monotonic clock,
 * which BPF and perf give. In a time namespace, CLOCK_MONOTONIC is shifted from that.
 */
#pragma once

#include <stdint.h>
#include <time.h>

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_S UINT64_C(1000000000)

/* A file's time is that of the last timer tick, of which there are at least 100 a second. */
#define FILE_TIME_LAG_NS (10 * NS_PER_MS)

/* Learns the time namespace's offsets. Call it before any thread starts. */
void clock_init(void);

uint64_t clock_now_ns(void);

/* The same, with the time for which the host was suspended. */
uint64_t clock_boot_ns(void);

/* A time of clock_now_ns(), for a call that waits until then on CLOCK_MONOTONIC. */
struct timespec clock_deadline(uint64_t time_ns);

/* As this process sees that clock. */
static inline uint64_t clock_read_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

static inline struct timespec clock_timespec(uint64_t duration_ns)
{
	return (struct timespec){ .tv_sec = (time_t)(duration_ns / NS_PER_S),
				  .tv_nsec = (long)(duration_ns % NS_PER_S) };
}

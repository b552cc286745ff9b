#include "base/clock.h"

#include <stdlib.h>
#include <string.h>

#include "base/io/small_file.h"

static int64_t monotonic_offset_ns, boot_offset_ns;

/* A line is the clock's name, seconds that may be negative, and nanoseconds that are not. */
static int64_t offset_of(const char *offsets, const char *clock_name)
{
	const char *line = strstr(offsets, clock_name);
	char *rest;

	if (!line)
		return 0;

	int64_t seconds = strtoll(line + strlen(clock_name), &rest, 10);
	return seconds * (int64_t)NS_PER_S + strtoll(rest, NULL, 10);
}

void clock_init(void)
{
	char offsets[128];

	/* A kernel without time namespaces has no such file. */
	small_file_read("/proc/self/timens_offsets", offsets, sizeof(offsets));
	monotonic_offset_ns = offset_of(offsets, "monotonic");
	boot_offset_ns = offset_of(offsets, "boottime");
}

uint64_t clock_now_ns(void)
{
	return clock_read_ns(CLOCK_MONOTONIC) - (uint64_t)monotonic_offset_ns;
}

uint64_t clock_boot_ns(void)
{
	return clock_read_ns(CLOCK_BOOTTIME) - (uint64_t)boot_offset_ns;
}

struct timespec clock_deadline(uint64_t time_ns)
{
	uint64_t shifted_ns;

	if (__builtin_add_overflow(time_ns, monotonic_offset_ns, &shifted_ns))
		shifted_ns = monotonic_offset_ns < 0 ? 0 : UINT64_MAX;
	return clock_timespec(shifted_ns);
}

#include "capture/host/cpus.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/io/small_file.h"

/* Takes the next range off a list such as "0-3,8". */
static bool next_range(char **list, long *first, long *last)
{
	char *end;

	*first = *last = strtol(*list, &end, 10);
	if (end == *list)
		return false;
	if (*end == '-')
		*last = strtol(end + 1, &end, 10);
	*list = end + (*end == ',');
	return true;
}

int cpus_possible(void)
{
	char text[4096], *list = text;
	long first, last, count = 0;

	small_file_read("/sys/devices/system/cpu/possible", text, sizeof(text));
	while (next_range(&list, &first, &last))
		count = last + 1;
	return (int)(count ? count : sysconf(_SC_NPROCESSORS_CONF));
}

struct thread_counts cpus_count_threads(void)
{
	char text[128] = "";

	small_file_read("/proc/loadavg", text, sizeof(text));

	char *slash = strchr(text, '/');
	const char *runnable = slash ? memrchr(text, ' ', slash - text) : NULL;
	if (!runnable)
		return (struct thread_counts){ 0 };
	return (struct thread_counts){ strtoull(runnable, NULL, 10),
				       strtoull(slash + 1, NULL, 10) };
}

/* Sets the entries of the CPUs that the file lists. False if it cannot be read. */
static bool mark_listed(const char *path, bool *marks, int count)
{
	char text[4096], *list = text;
	long first, last;

	if (small_file_read(path, text, sizeof(text)) <= 0)
		return false;
	while (next_range(&list, &first, &last)) {
		for (long cpu = first; cpu <= last && cpu < count; cpu++)
			marks[cpu] = true;
	}
	return true;
}

void cpus_read_online(bool *online, int count)
{
	memset(online, false, count * sizeof(*online));
	if (!mark_listed("/sys/devices/system/cpu/online", online, count))
		memset(online, true, count * sizeof(*online));
}

void cpus_read_isolated(bool *isolated, int count)
{
	memset(isolated, false, count * sizeof(*isolated));
	mark_listed("/sys/devices/system/cpu/isolated", isolated, count);
	mark_listed("/sys/devices/system/cpu/nohz_full", isolated, count);
}

bool cpus_is_online(int cpu)
{
	AUTO(free) bool *online = xcalloc(cpu + 1, sizeof(*online));

	cpus_read_online(online, cpu + 1);
	return online[cpu];
}

void cpus_read_busy_times(uint64_t *busy_ns, int count)
{
	/* The columns are user, nice, system, idle, iowait, irq and softirq. */
	static const bool is_busy[] = { true, true, true, false, false, true, true };
	AUTO(fclose) FILE *file = fopen("/proc/stat", "re");
	uint64_t tick_ns = NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK);
	char line[256];

	while (file && fgets(line, sizeof(line), file) && strncmp(line, "cpu", 3) == 0) {
		char *rest;
		long cpu = strtol(line + 3, &rest, 10);

		if (line[3] == ' ' || cpu >= count)
			continue;
		busy_ns[cpu] = 0;
		for (size_t i = 0; i < ARRAY_SIZE(is_busy); i++)
			busy_ns[cpu] += strtoull(rest, &rest, 10) * is_busy[i] * tick_ns;
	}
}

#include "proc/cpu_stat.h"

#include <stdbool.h>
#include <string.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/io/small_file.h"

static uint64_t value_of(const char *text, const char *key)
{
	size_t len = strlen(key);

	for (const char *line = text; *line; line += strspn(line, "\n")) {
		if (strncmp(line, key, len) == 0 && line[len] == ' ') {
			int64_t value = strtoll(line + len, NULL, 10);

			return (uint64_t)MAX(value, 0);
		}
		line += strcspn(line, "\n");
	}
	return 0;
}

struct cpu_stat cpu_stat_parse(const char *text)
{
	return (struct cpu_stat){ value_of(text, "nr_periods"), value_of(text, "nr_throttled"),
				  value_of(text, "throttled_time")
					  ?: value_of(text, "throttled_usec") * NS_PER_US };
}

static ssize_t read_file(const char *directory, const char *name, char *text, size_t size)
{
	AUTO(free) char *path = xasprintf("%s/%s", directory, name);

	return small_file_read(path, text, size);
}

int cpu_stat_read(const char *directory, struct cpu_stat *out)
{
	char text[1024];
	ssize_t len = read_file(directory, "cpu.stat", text, sizeof(text));

	*out = cpu_stat_parse(text);
	return (int)MIN(len, 0);
}

static uint64_t growth(uint64_t before, uint64_t now)
{
	return now - MIN(before, now);
}

void cpu_stat_add_growth(struct cpu_stat *sum, struct cpu_stat before, struct cpu_stat now)
{
	sum->periods += growth(before.periods, now.periods);
	sum->throttled_periods += growth(before.throttled_periods, now.throttled_periods);
	sum->throttled_ns += growth(before.throttled_ns, now.throttled_ns);
}

/* v2 has "QUOTA PERIOD" or "max PERIOD". v1 has a file for each, and -1 for no quota. */
double cpu_stat_read_quota(const char *directory)
{
	char text[64], *rest;
	bool is_v2 = read_file(directory, "cpu.max", text, sizeof(text)) > 0;

	if (!is_v2)
		read_file(directory, "cpu.cfs_quota_us", text, sizeof(text));

	int64_t quota_us = strtoll(text, &rest, 10);
	if (!is_v2)
		read_file(directory, "cpu.cfs_period_us", text, sizeof(text));

	int64_t period_us = strtoll(is_v2 ? rest : text, NULL, 10);
	return quota_us > 0 && period_us > 0 ? (double)quota_us / (double)period_us : 0;
}

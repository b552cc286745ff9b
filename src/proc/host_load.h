/* How busy all of the host's CPUs are, by /proc/stat, whatever is being profiled. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* In ticks. */
struct host_load {
	uint64_t user, kernel, io_wait, steal, all;
};

/* Since boot. All zeros if the text is not that of /proc/stat. */
struct host_load host_load_parse(const char *text);

/* Since *last, which it brings up to date. */
struct host_load host_load_measure(struct host_load *last);

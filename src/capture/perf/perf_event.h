/* Opens perf events. They are per CPU: a per-task event restarts its period in every child. */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

#include "capture/perf/event_kind.h"

/* One sample every `period` events; or, if that is 0, as many a second as the kernel can aim at. */
struct sampling_rate {
	uint64_t period, frequency_hz;
};

/* Both return a descriptor or -errno, which for a CPU that is offline is -ENODEV. */
int perf_event_open_on_cpu(struct perf_event_attr *attr, int cpu);

/* Disabled, and set to run the BPF program for each sample. */
int perf_event_open_sampling(const struct event_kind *kind, struct sampling_rate rate, int cpu,
			     int program_fd);

/* What an error from opening an event means, in a few words. */
const char *perf_event_explain(int rc);

/* What to do about an event that is not permitted. */
const char *perf_event_refusal_remedy(void);

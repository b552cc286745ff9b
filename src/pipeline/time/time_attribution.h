/*
 * Stands between named stacks and the profile when that counts time: it holds each stack until its
 * time is known, and keeps the summary's figures of lost time. It belongs to the naming thread.
 */
#pragma once

#include "pipeline/attribution.h"

struct time_attribution_options {
	enum quantity quantity;
	struct attribution *attribution; /* borrowed, as are the next two */
	struct profile *profile;
	struct summary_time *time;
	bool has_late_filter; /* so threads may be reported whose samples are all left out */
	uint64_t min_wait_ns; /* shorter waits are left out */
	bool keeps_times; /* so short waits are written soon, and not in one sum */
};

struct time_attribution;

struct time_attribution *time_attribution_new(const struct time_attribution_options *options);
void time_attribution_free(struct time_attribution *time);

/* Before the first event. period_ns is what a sample of the CPU stands for, on average. */
void time_attribution_start(struct time_attribution *time, uint64_t start_ns, uint64_t period_ns);

/* No time after end_ns counts. From any thread. */
void time_attribution_stop(struct time_attribution *time, uint64_t end_ns);

/* Named samples and EVENT_WAIT_REPORTs, in the order of time for each process. */
void time_attribution_add(struct time_attribution *time, const struct traced_sample *sample);
void time_attribution_report(struct time_attribution *time, const struct event *report);

/* This and the next are for when no sample is on its way. */
void time_attribution_tidy(struct time_attribution *time, uint64_t horizon_ns);

/* Writes all time up to end_ns, or up to the stop if that is earlier. */
void time_attribution_settle(struct time_attribution *time, uint64_t end_ns);

/* Goes on with another profile. The last one must still be there. */
void time_attribution_set_profile(struct time_attribution *time, struct profile *profile);

/*
 * Stands between named stacks and the profile when that counts time: it holds each stack until its
 * time is known, and keeps the summary's figures of lost time. It belongs to the pipeline's thread.
 */
#pragma once

#include "pipeline/attribution.h"

struct timekeeper_options {
	enum timing timing;
	struct attribution *attribution; /* borrowed, as are the next two */
	struct profile *profile;
	struct summary_time *time;
	bool has_late_filter; /* so threads may be reported whose samples are all left out */
};

struct timekeeper;

struct timekeeper *timekeeper_new(const struct timekeeper_options *options);
void timekeeper_free(struct timekeeper *keeper);

/* Before the first event. period_ns is what a sample of the CPU stands for, on average. */
void timekeeper_start(struct timekeeper *keeper, uint64_t start_ns, uint64_t period_ns);

/* No time after end_ns counts. From any thread. */
void timekeeper_stop(struct timekeeper *keeper, uint64_t end_ns);

/* Takes samples and reports, in order. A sample that has a count must be given its stack later. */
void timekeeper_see(struct timekeeper *keeper, const struct event *event);
void timekeeper_add_stack(struct timekeeper *keeper, const struct event *sample,
			  const struct frame_ids *frames, struct verdict verdict);

/* For the next three, every sample must have its stack. */
void timekeeper_end_batch(struct timekeeper *keeper, uint64_t horizon_ns);

/* Writes all time up to end_ns, or up to the stop if that is earlier. */
void timekeeper_settle(struct timekeeper *keeper, uint64_t end_ns);

/* Goes on with another profile. The last one must still be there. */
void timekeeper_set_profile(struct timekeeper *keeper, struct profile *profile);

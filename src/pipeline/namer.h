/*
 * The thread that names walked samples, times them if need be, and adds them to the profile.
 * Loading symbols is slow, and here it holds up no walk of a process that may be about to end.
 */
#pragma once

#include "pipeline/attribution.h"
#include "pipeline/naming_queue.h"
#include "symbol/symbolizer.h"

struct namer_options {
	struct source_detail detail;
	size_t max_profile_bytes;
	/* These three are as in time_attribution.h. */
	bool has_late_filter;
	uint64_t min_wait_ns;
	bool keeps_times;
	/* These are borrowed. Of the summary it writes the time and the degraded samples. */
	struct attribution *attribution;
	struct summary *summary;
};

struct namer;

struct namer *namer_new(const struct namer_options *options);
void namer_free(struct namer *namer);

/* Before the start: doubles the cache of names so many times. */
void namer_enlarge(struct namer *namer, unsigned int doublings);

/* Starts the thread. Returns 0 or -errno. period_ns is what a sample of the CPU stands for. */
int namer_start(struct namer *namer, uint64_t start_ns, uint64_t period_ns);

/* Any thread may call these four. */
struct naming_queue *namer_queue(struct namer *namer);
void namer_stop_time(struct namer *namer, uint64_t end_ns); /* no later time counts */
bool namer_is_full(const struct namer *namer); /* so that frames would only be dropped */
struct account namer_progress(struct namer *namer);

/* The rest are for the thread that fills the queue, while that is idle. */
void namer_tidy(struct namer *namer, uint64_t horizon_ns);

/* Hands over the profile up to end_ns, and goes on with an empty one. */
struct profile *namer_cut(struct namer *namer, uint64_t end_ns);

/* Adds all that is still held to the profile. */
void namer_finish(struct namer *namer);
struct profile *namer_profile(const struct namer *namer);

/*
 * Names walked samples and adds their stacks to the profile. Loading symbols is slow, so it puts
 * that off while a JVM may be about to end. It belongs to the unwinding thread.
 */
#pragma once

#include "pipeline/fair_share.h"
#include "pipeline/naming_queue.h"
#include "pipeline/time/time_attribution.h"
#include "symbol/symbolizer.h"

/* All are borrowed. */
struct sample_namer_options {
	struct source_detail detail;
	struct attribution *attribution;
	struct time_attribution *time_attribution; /* if not NULL, stacks go there first */
	struct fair_share *fair_share;
	struct summary *summary;
};

struct sample_namer;

struct sample_namer *sample_namer_new(const struct sample_namer_options *options,
				      struct profile *profile);
void sample_namer_free(struct sample_namer *namer);

void sample_namer_enlarge(struct sample_namer *namer, unsigned int doublings);

/* Flush first. */
void sample_namer_set_profile(struct sample_namer *namer, struct profile *profile);

void sample_namer_add(struct sample_namer *namer, const struct walked_sample *walked,
		      bool is_of_new_jvm);

/* For a sample that there is no memory for. */
void sample_namer_add_without_frames(struct sample_namer *namer, const struct event *event);

/* Takes a gap, or a change of the kernel's code. */
void sample_namer_apply(struct sample_namer *namer, const struct event *event);

/* After each batch: names those that have waited long enough. */
void sample_namer_catch_up(struct sample_namer *namer, uint64_t horizon_ns, bool has_jvm);

/* Deferred samples refer to binaries, so there must be none when the file store is swept. */
bool sample_namer_has_deferred(const struct sample_namer *namer);
void sample_namer_flush(struct sample_namer *namer);

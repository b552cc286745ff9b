/*
 * A file, a stream or a folder that gets each interval.
 *
 * A write can block for ever, so each destination has a thread of its own, and one that hangs holds
 * up nothing else. The intervals that end meanwhile are added up, and written as one longer
 * profile once it answers. The functions here belong to the agent's thread.
 */
#pragma once

#include <stdatomic.h>

#include "agent/output_dir.h"
#include "agent/status.h"
#include "recorder/slice.h"

/* An interval that has ended, which several threads may read. */
struct shared_slice {
	struct slice slice;
	atomic_uint references;
};

/* Takes the slice. */
struct shared_slice *shared_slice_new(struct slice slice);
void shared_slice_release(struct shared_slice *shared);
DEFINE_AUTO(struct shared_slice *, shared_slice_release)

struct destination_options {
	const char *path; /* must last until the program ends */
	const struct format *format;
	bool is_folder; /* or else each profile replaces the file, or is added to the stream */
	uint64_t keep_bytes; /* of a folder */
};

struct destination;

int destination_new(const struct destination_options *options, struct destination **out,
		    struct error *err);

/* A write under way is left to finish by itself. */
void destination_free(struct destination *destination);

/* Returns whether the write has begun, and not been put off. The last failure is always logged. */
bool destination_submit(struct destination *destination, struct shared_slice *interval,
			bool is_last);

/* Whether all that was submitted has been dealt with by then. */
bool destination_wait(struct destination *destination, uint64_t deadline_ns);

/* Adds its figures to sum, and logs a write that hangs. */
void destination_report(struct destination *destination, struct write_stats *sum);

/* Gives up on what is not written yet. Returns whether the last interval has arrived. */
bool destination_conclude(struct destination *destination);

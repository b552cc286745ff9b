/*
 * Cuts a recording into slices. One thread asks for a cut and fetches the slice. The draining
 * thread prepares it. The unwinding thread makes it between two batches, so that no sample can fall
 * on both sides or on neither.
 */
#pragma once

#include <pthread.h>

#include "profile/summary.h"
#include "recorder/slice.h"

struct cutter {
	pthread_mutex_t lock;
	uint64_t wanted_ns; /* under lock; 0 unless a cut is awaited */
	uint64_t prepared_ns; /* under lock; no earlier batch will do. 0 until that is known */
	struct slice ready; /* under lock */
	int ready_fd; /* readable while there is one */

	/* Of the slice that is being recorded. */
	uint64_t start_ns, start_unix_ns;
	struct account before;
};

int cutter_init(struct cutter *cutter);
void cutter_done(struct cutter *cutter);

/* False, and no effect, while the last slice has yet to be taken. */
bool cutter_request(struct cutter *cutter, uint64_t due_ns);
bool cutter_needs_preparing(struct cutter *cutter);
void cutter_prepare(struct cutter *cutter, uint64_t earliest_batch_ns);
bool cutter_is_due(struct cutter *cutter, uint64_t batch_ns);

/*
 * Ends a slice at end_ns, and takes its profile. run has the event, its rate, and the account
 * since the start of the recording.
 */
void cutter_cut(struct cutter *cutter, struct profile *profile, const struct summary *run,
		uint64_t end_ns);

bool cutter_take(struct cutter *cutter, struct slice *out);

/*
 * Hands events from the thread that drains the rings to the one that unwinds, which may be held
 * up by a slow file. Adding never waits: past the limit, samples are dropped and counted, and
 * past twice the limit the other events give way to a gap. Of a wait's sample, the head stays, with
 * a count of 0, so that its time is known to be lost.
 */
#pragma once

#include <pthread.h>

#include "base/table.h"
#include "event/event.h"

/* Batches that are taken as one. */
struct backlog_stretch {
	struct event_list events;
	size_t bytes;
	uint64_t first_horizon_ns, horizon_ns;
	uint64_t added_ns; /* of its first batch */
};

struct backlog {
	pthread_mutex_t lock;
	pthread_cond_t changed;
	VECTOR(struct backlog_stretch) stretches; /* the oldest first */
	size_t bytes, max_bytes;
	bool closed;
	uint64_t dropped_samples;
	uint64_t dropped_wait_ns; /* in reports */
	struct table headless_waits; /* by thread: the start of a wait whose sample was dropped */
	uint64_t patience_end_ns; /* for the events that were taken last */
	uint64_t closed_ns;
};

void backlog_init(struct backlog *backlog, size_t max_bytes);
void backlog_done(struct backlog *backlog);

/* Takes the events, and leaves the list empty. */
void backlog_add(struct backlog *backlog, struct event_list *batch, uint64_t horizon_ns);
void backlog_close(struct backlog *backlog);

/*
 * Waits for a batch, which may be empty, and takes it with those of the next second. No more, so
 * that a taker who is behind still cuts intervals and closes files. False once closed and empty.
 */
bool backlog_take(struct backlog *backlog, struct event_list *out, uint64_t *horizon_ns);

/* Whether the taker may still wait for what is only nice to have, and lose nothing by that. */
bool backlog_allows_waiting(struct backlog *backlog);

/* Whether what it holds is much, or has waited for long. */
bool backlog_is_behind(struct backlog *backlog);

/* Whether samples had better be small, or some will be dropped. */
bool backlog_is_crowded(struct backlog *backlog);

uint64_t backlog_dropped_samples(struct backlog *backlog);
uint64_t backlog_dropped_wait_ns(struct backlog *backlog, uint64_t end_ns);

/*
 * Joins the named stacks of wakers to those of the waits that they have ended.
 *
 * A waker is walked with its own process, so it may overtake its wait, and is then kept for it.
 *
 * A lock that is released wakes only the first in its queue, which wakes the next, and so on. All
 * of them have waited for the one who held it. So if a waker has itself just left the same queue,
 * the wait goes to whichever of the two has kept it waiting longer: that waker, or its own.
 */
#pragma once

#include "base/table.h"
#include "pipeline/time/untimed_stack.h"

struct waker_join {
	struct untimed_stacks *stacks;
	struct table early; /* by the wait's thread and id */
	struct table queues; /* the last wake-up from each */
};

void waker_join_init(struct waker_join *wakers, struct untimed_stacks *stacks);
void waker_join_done(struct waker_join *wakers);

/* wait is a stack that is kept, or NULL if it has not come. */
void waker_join_add_waker(struct waker_join *wakers, const struct traced_sample *waker,
			  struct traced_sample *wait);

/* For a wait that has just been kept. */
void waker_join_add_wait(struct waker_join *wakers, struct traced_sample *wait);

/* For when no sample is on its way: the waits of the early ones were lost or left out. */
void waker_join_tidy(struct waker_join *wakers, uint64_t horizon_ns);

void waker_join_move(struct waker_join *wakers, struct copier *copier);

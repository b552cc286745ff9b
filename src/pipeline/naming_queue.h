/*
 * Samples that have been walked and wait for their names. A JVM can be walked only while it lives,
 * whereas symbols, which take long to load, can be read at any time.
 *
 * Frames refer to binaries, so the queue must be empty whenever the file store is swept.
 */
#pragma once

#include "event/event.h"
#include "pipeline/attribution.h"
#include "unwind/unwinder.h"

struct walked_sample {
	const struct event *event;
	const struct user_frame *frames; /* innermost first */
	size_t frame_count;
	uint64_t owner; /* as in fair_share.h */
	struct stack_quality quality; /* but for named */
	bool is_degraded; /* by the memory limit */
};

struct naming_queue {
	struct queued_sample *first, *last;
	size_t bytes;
};

/* Copies the sample and its strings, without the bytes of its stack. */
void naming_queue_push(struct naming_queue *queue, const struct walked_sample *sample);

/* NULL if the queue is empty. Good until it is popped. */
const struct walked_sample *naming_queue_first(const struct naming_queue *queue);
void naming_queue_pop(struct naming_queue *queue);

void naming_queue_done(struct naming_queue *queue);

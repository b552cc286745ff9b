/*
 * Hands walked samples, and the events that must keep their order with them, from the threads that
 * unwind to the one that names. Each giver fills a chunk of its own, so the lock is seldom taken.
 *
 * Frames refer to binaries, so the queue must be idle whenever the file store is swept.
 */
#pragma once

#include <pthread.h>

#include "pipeline/walked_sample.h"

struct naming_item {
	struct naming_item *next;
	struct event *event; /* owned; NULL for a sample */
	struct walked_sample walked;
};

struct naming_chunk;

struct naming_queue {
	pthread_mutex_t lock;
	pthread_cond_t has_work, has_room;
	struct naming_chunk *first, *last;
	size_t bytes; /* with those of the chunk that has been taken */
	bool is_closed;
};

/* One thread's end of it. It starts zeroed but for the queue. */
struct naming_giver {
	struct naming_queue *queue;
	struct naming_chunk *chunk;
	bool is_hurried; /* so more may wait, rather than hold it up while symbols are loaded */
};

void naming_queue_init(struct naming_queue *queue);
void naming_queue_done(struct naming_queue *queue);

/* These two wait while the queue is full. The first copies the frames and their strings. */
void naming_queue_give_sample(struct naming_giver *giver, const struct walked_sample *walked);
void naming_queue_give_event(struct naming_giver *giver, struct event *event);

/* Passes on what has been given so far. */
void naming_queue_flush(struct naming_giver *giver);

/* Waits until all that was flushed has been named, or until limit_ns. Returns whether it has. */
bool naming_queue_await_idle(struct naming_queue *queue, uint64_t limit_ns);

/* For the taker. Waits for a chunk, and shows visit its items. False once closed and empty. */
bool naming_queue_serve(struct naming_queue *queue,
			void (*visit)(void *context, const struct naming_item *first),
			void *context);
void naming_queue_close(struct naming_queue *queue);

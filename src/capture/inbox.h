/* Events that other threads have made, on their way to the one that drains the rings. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "event/event.h"

struct inbox {
	pthread_mutex_t lock;
	struct event_list events;
	atomic_uint_fast64_t samples; /* that it has ever been given */
};

void inbox_init(struct inbox *inbox);
void inbox_done(struct inbox *inbox);

/* Takes the events, and leaves the list empty. */
void inbox_put(struct inbox *inbox, struct event_list *events);
struct event_list inbox_take(struct inbox *inbox);

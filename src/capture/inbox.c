#include "capture/inbox.h"

#include "base/threads/thread.h"

void inbox_init(struct inbox *inbox)
{
	*inbox = (struct inbox){ 0 };
	pthread_mutex_init(&inbox->lock, NULL);
}

void inbox_done(struct inbox *inbox)
{
	event_list_done(&inbox->events);
	pthread_mutex_destroy(&inbox->lock);
}

void inbox_put(struct inbox *inbox, struct event_list *events)
{
	LOCK_SCOPE(&inbox->lock);
	vector_for_each(event, events) {
		inbox->samples += (*event)->type == EVENT_SAMPLE;
		vector_push(&inbox->events, *event);
	}
	events->count = 0;
}

struct event_list inbox_take(struct inbox *inbox)
{
	LOCK_SCOPE(&inbox->lock);
	struct event_list events = inbox->events;

	inbox->events = (struct event_list){ 0 };
	return events;
}

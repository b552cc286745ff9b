#include "capture/event_order.h"

/*
 * A coarse clock can give one time to several. Then they go as they must have happened. It is a
 * switch, so that the compiler tells of a type that has no rank.
 */
static int rank_of(enum event_type type)
{
	switch (type) {
	case EVENT_GAP:
	case EVENT_KERNEL_SYMBOL:
	case EVENT_CODE_IN_USE:
		return 0;
	case EVENT_DISCOVERY:
		return 1;
	case EVENT_FORK:
		return 2;
	case EVENT_EXEC_BEGIN:
		return 3;
	case EVENT_MAPPING:
		return 4;
	case EVENT_EXEC_END:
		return 5;
	case EVENT_HEAP_CHANGE:
		return 6;
	case EVENT_SAMPLE:
	case EVENT_WAIT_REPORT:
		return 7;
	case EVENT_EXIT:
		break;
	}
	return 8;
}

/* A wait's start comes before its end, and that before the next one's start. */
static uint64_t place_among_waits(const struct event *event)
{
	if (event->type == EVENT_WAIT_REPORT)
		return event->wait_report.is_last ? UINT64_MAX
						  : 2 * event->wait_report.ended_id + 1;
	return event->type == EVENT_SAMPLE ? 2 * event->sample.wait.id : 0;
}

static int compare_events(const void *a, const void *b)
{
	const struct event *first = *(struct event *const *)a, *second = *(struct event *const *)b;

	if (first->time_ns != second->time_ns)
		return COMPARE(first->time_ns, second->time_ns);
	return COMPARE(rank_of(first->type), rank_of(second->type))
		       ?: COMPARE(place_among_waits(first), place_among_waits(second));
}

void event_order_release(struct event_list *pending, uint64_t horizon_ns, struct event_list *batch)
{
	size_t kept = 0;

	vector_for_each(event, pending) {
		if ((*event)->time_ns <= horizon_ns)
			vector_push(batch, *event);
		else
			pending->items[kept++] = *event;
	}
	pending->count = kept;
	vector_sort(batch, compare_events);
}

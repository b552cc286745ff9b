#include "capture/pending.h"

#include "base/memory_budget.h"
#include "capture/event_order.h"

#define MAX_BYTES (512 * MIB) /* twice what the rings of 256 CPUs hold */
#define LOOK_EVERY_BYTES (256 * KIB)

static bool is_full(struct pending *pending)
{
	if (pending->new_bytes >= MAX(pending->next_look_bytes, PENDING_UNCHECKED_BYTES)) {
		pending->next_look_bytes = pending->new_bytes + LOOK_EVERY_BYTES;
		pending->is_full = pending->new_bytes >= MAX_BYTES || memory_budget_event_excess();
	}
	return pending->is_full;
}

static void keep(struct pending *pending, struct event *event)
{
	vector_push(&pending->events, event);
	pending->new_bytes += event->size;
}

bool pending_add(struct pending *pending, struct event *event)
{
	if (event->type == EVENT_WAIT_REPORT || !is_full(pending)) {
		keep(pending, event);
		return true;
	}
	if (event->type != EVENT_SAMPLE)
		event_list_extend_gap(&pending->events, event);
	else
		pending->dropped_samples += event->sample.count;
	if (event->type == EVENT_SAMPLE && event->sample.wait.id)
		keep(pending, event_new_head_of_wait(event));
	event_release(event);
	return false;
}

void pending_cut(struct pending *pending, uint64_t horizon_ns, struct event_list *batch)
{
	event_order_release(&pending->events, horizon_ns, batch);
	pending->new_bytes = pending->next_look_bytes = 0;
	pending->is_full = false;
}

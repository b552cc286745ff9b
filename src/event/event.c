#include "event/event.h"

#include <string.h>

#include "base/prefetch.h"
#include "base/threads/job.h"

#define MAX_PREFETCHED_BYTES (4 * KIB)

struct event *event_alloc(enum event_type type, pid_t pid, uint64_t time_ns, size_t extra_bytes)
{
	struct event *event = xmalloc(sizeof(*event) + extra_bytes);

	memset(event, 0, sizeof(*event));
	event->type = type;
	event->pid = pid;
	event->time_ns = time_ns;
	event->size = sizeof(*event) + extra_bytes;
	return event;
}

void event_release(struct event *event)
{
	if (event)
		job_release(event->early_job);
	free(event);
}

struct event *event_new_mapping(pid_t pid, uint64_t time_ns, const struct mapping_event *mapping)
{
	size_t path_size = strlen(mapping->path) + 1;
	struct event *event = event_alloc(EVENT_MAPPING, pid, time_ns, path_size);

	event->mapping = *mapping;
	event->mapping.path = memcpy(event + 1, mapping->path, path_size);
	return event;
}

struct event *event_new_gap(uint64_t start_ns, uint64_t end_ns)
{
	struct event *event = event_alloc(EVENT_GAP, 0, start_ns, 0);

	event->gap_end_ns = end_ns;
	return event;
}

struct event *event_new_head_of_wait(const struct event *sample)
{
	struct event *head = event_alloc(EVENT_SAMPLE, sample->pid, sample->time_ns, 0);

	head->sample.tid = sample->sample.tid;
	head->sample.wait = sample->sample.wait;
	return head;
}

void event_list_extend_gap(struct event_list *list, const struct event *dropped)
{
	uint64_t end_ns = dropped->type == EVENT_GAP ? dropped->gap_end_ns : dropped->time_ns + 1;

	if (!list->count || list->items[list->count - 1]->type != EVENT_GAP)
		vector_push(list, event_new_gap(dropped->time_ns, end_ns));

	struct event *gap = list->items[list->count - 1];
	gap->time_ns = MIN(gap->time_ns, dropped->time_ns);
	gap->gap_end_ns = MAX(gap->gap_end_ns, end_ns);
}

void event_prefetch(const struct event *event)
{
	prefetch_bytes(event, MIN(event->size, MAX_PREFETCHED_BYTES));
}

void event_list_prefetch_after(const struct event_list *list, size_t index)
{
	if (index + 4 < list->count)
		__builtin_prefetch(list->items[index + 4]);
	if (index + 1 >= list->count)
		return;

	const struct event *next = list->items[index + 1];
	prefetch_bytes(next, sizeof(*next));
	if (next->early_job)
		__builtin_prefetch(&next->early_job->references);
}

void event_list_done(struct event_list *list)
{
	vector_for_each(event, list)
		event_release(*event);
	vector_done(list);
}

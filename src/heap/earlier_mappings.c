#include "heap/earlier_mappings.h"

#include <string.h>

#include "base/threads/job.h"
#include "proc/maps.h"

#define NAMED_ANONYMOUS "[anon:"
/* The kernel's usual limit for a process. */
#define MAX_MAPPINGS 65536

struct reading {
	struct job job;
	pid_t pid;
	struct event_list events;
};

static bool add_if_anonymous(void *context, const struct mapping_event *mapping, bool is_code)
{
	struct reading *reading = context;

	if (mapping->path[0] &&
	    strncmp(mapping->path, NAMED_ANONYMOUS, strlen(NAMED_ANONYMOUS)) != 0)
		return true;

	struct event *event = event_alloc(EVENT_HEAP_CHANGE, reading->pid, clock_now_ns(), 0);
	event->heap = (struct heap_change){
		.action = mapping->is_writable || is_code ? HEAP_FIND_MAPPED : HEAP_FIND_RESERVED,
		.address = mapping->start,
		.size = mapping->end - mapping->start,
	};
	vector_push(&reading->events, event);
	return reading->events.count < MAX_MAPPINGS;
}

static void run(struct job *job)
{
	struct reading *reading = CONTAINER_OF(job, struct reading, job);

	maps_read_all(reading->pid, add_if_anonymous, reading);
}

static void destroy(struct job *job)
{
	struct reading *reading = CONTAINER_OF(job, struct reading, job);

	event_list_done(&reading->events);
	free(reading);
}

struct event_list earlier_mappings_read(pid_t pid)
{
	struct reading *reading = xzalloc(sizeof(*reading));
	AUTO(job_release) struct job *job = &reading->job;
	struct event_list events = { 0 };

	job_init(job, JOB_DOMAIN_PROCESS(pid), run, destroy);
	reading->pid = pid;
	if (job_wait(job) == 0) {
		events = reading->events;
		reading->events = (struct event_list){ 0 };
	}
	return events;
}

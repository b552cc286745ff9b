#include "pipeline/traced_sample.h"

#include <string.h>

#include "pipeline/services.h"

struct traced_sample traced_sample_of(const struct event *event)
{
	const struct sample *from = &event->sample;
	struct traced_sample sample = {
		.origin = { .pid = event->pid,
			    .tid = from->tid,
			    .cpu = from->cpu,
			    .mark = { from->start_time_ns, from->cgroup_id, from->exec_count,
				      from->user_stack == USER_STACK_IN_EXEC } },
		.time_ns = event->time_ns,
		.wait = from->wait,
		.wake_up = from->wake_up,
		.heap_block = from->heap.block,
		.count = from->count,
		.value = from->heap.block ? 0 : from->count * MAX(1, from->weight),
		.quality.truncation = TRUNCATION_NONE
	};

	memcpy(sample.origin.comm, from->comm, COMM_SIZE);
	memcpy(sample.origin.thread_comm, from->thread_comm, COMM_SIZE);
	if (from->cgroup_name)
		container_id_of_cgroup(from->cgroup_name, sample.origin.container_id);
	return sample;
}

struct traced_sample traced_sample_copy(const struct traced_sample *sample)
{
	struct traced_sample copy = *sample;
	size_t count = sample->frames.count;

	if (copy.origin.service)
		job_hold(&copy.origin.service->job);
	copy.frames = (struct frame_ids){ 0 };
	if (count)
		copy.frames =
			(struct frame_ids){ xmemdup(sample->frames.items, count * sizeof(uint32_t)),
					    count, count };
	return copy;
}

size_t traced_sample_bytes(const struct traced_sample *sample)
{
	return sizeof(*sample) + sample->frames.capacity * sizeof(*sample->frames.items);
}

void traced_sample_done(struct traced_sample *sample)
{
	if (sample->origin.service)
		job_release(&TAKE(sample->origin.service)->job);
	vector_done(&sample->frames);
}

#include "pipeline/naming_queue.h"

#include <string.h>

#include "base/alloc.h"

struct queued_sample {
	struct queued_sample *next;
	struct walked_sample walked;
	struct event event;
	size_t bytes;
	struct user_frame frames[]; /* and then the kernel's addresses, and then the strings */
};

static size_t string_bytes(const char *string)
{
	return string ? strlen(string) + 1 : 0;
}

static size_t bytes_to_copy(const struct walked_sample *walked)
{
	const struct sample *sample = &walked->event->sample;
	size_t bytes = sizeof(struct queued_sample) + string_bytes(sample->cgroup_name) +
		       sample->kernel_frames.count * sizeof(*sample->kernel_frames.addresses);

	for (size_t i = 0; i < walked->frame_count; i++) {
		const struct user_frame *frame = &walked->frames[i];

		bytes += sizeof(*frame) + string_bytes(frame->code.path) +
			 string_bytes(frame->jit_name) + string_bytes(frame->jit_file);
	}
	return bytes;
}

static const void *copy_bytes(char **room, const void *bytes, size_t size)
{
	if (!size)
		return NULL;

	const void *copy = memcpy(*room, bytes, size);
	*room += size;
	return copy;
}

static const char *copy_string(char **room, const char *string)
{
	return copy_bytes(room, string, string_bytes(string));
}

static void copy_event(char **room, struct event *copy, const struct event *event)
{
	const struct call_chain *kernel = &event->sample.kernel_frames;

	*copy = *event;
	copy->sample.user_frames = (struct call_chain){ 0 };
	copy->sample.python = (struct python_stack){ 0 };
	copy->sample.pieces = NULL;
	copy->sample.piece_count = 0;
	copy->sample.kernel_frames.addresses =
		copy_bytes(room, kernel->addresses, kernel->count * sizeof(*kernel->addresses));
	copy->sample.cgroup_name = copy_string(room, event->sample.cgroup_name);
}

void naming_queue_push(struct naming_queue *queue, const struct walked_sample *sample)
{
	size_t bytes = bytes_to_copy(sample);
	struct queued_sample *queued = xzalloc(bytes);
	char *room = (char *)&queued->frames[sample->frame_count];

	copy_event(&room, &queued->event, sample->event);
	for (size_t i = 0; i < sample->frame_count; i++) {
		struct user_frame *frame = &queued->frames[i];

		*frame = sample->frames[i];
		frame->code.path = copy_string(&room, frame->code.path);
		frame->jit_name = copy_string(&room, frame->jit_name);
		frame->jit_file = copy_string(&room, frame->jit_file);
	}
	queued->walked = *sample;
	queued->walked.event = &queued->event;
	queued->walked.frames = queued->frames;
	queued->bytes = bytes;

	*(queue->first ? &queue->last->next : &queue->first) = queued;
	queue->last = queued;
	queue->bytes += bytes;
}

const struct walked_sample *naming_queue_first(const struct naming_queue *queue)
{
	return queue->first ? &queue->first->walked : NULL;
}

void naming_queue_pop(struct naming_queue *queue)
{
	struct queued_sample *queued = queue->first;

	queue->first = queued->next;
	queue->bytes -= queued->bytes;
	free(queued);
}

void naming_queue_done(struct naming_queue *queue)
{
	while (queue->first)
		naming_queue_pop(queue);
}

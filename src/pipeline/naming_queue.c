#include "pipeline/naming_queue.h"

#include <string.h>

#include "base/clock.h"
#include "base/memory_budget.h"
#include "base/threads/thread.h"

#define CHUNK_BYTES (32 * KIB)
/* Waking the taker costs as much as naming a sample does. */
#define MAX_WAKING_BYTES (8 * CHUNK_BYTES)
#define USUAL_BYTES (4 * CHUNK_BYTES)
#define HURRIED_BYTES memory_budget_share(32, 4 * MIB)

struct naming_chunk {
	struct naming_chunk *next;
	struct naming_item *first, *last;
	size_t bytes; /* with those of its events */
	char *room, *end;
	_Alignas(struct naming_item) char contents[];
};

void naming_queue_init(struct naming_queue *queue)
{
	*queue = (struct naming_queue){ 0 };
	pthread_mutex_init(&queue->lock, NULL);
	pthread_cond_init(&queue->has_work, NULL);
	pthread_cond_init(&queue->has_room, NULL);
}

void naming_queue_done(struct naming_queue *queue)
{
	pthread_cond_destroy(&queue->has_room);
	pthread_cond_destroy(&queue->has_work);
	pthread_mutex_destroy(&queue->lock);
}

static void pass_on(struct naming_giver *giver, bool is_last)
{
	struct naming_queue *queue = giver->queue;
	struct naming_chunk *chunk = TAKE(giver->chunk);
	size_t max_bytes = giver->is_hurried ? MAX(USUAL_BYTES, HURRIED_BYTES) : USUAL_BYTES;

	LOCK_SCOPE(&queue->lock);
	if (chunk) {
		*(queue->first ? &queue->last->next : &queue->first) = chunk;
		queue->last = chunk;
		queue->bytes += chunk->bytes;
	}
	if (queue->first &&
	    (is_last || queue->bytes >= max_bytes / 2 || queue->bytes >= MAX_WAKING_BYTES))
		pthread_cond_signal(&queue->has_work);
	while (queue->bytes > max_bytes)
		pthread_cond_wait(&queue->has_room, &queue->lock);
}

void naming_queue_flush(struct naming_giver *giver)
{
	pass_on(giver, true);
}

/* With extra_bytes of room behind it. */
static struct naming_item *add_item(struct naming_giver *giver, size_t extra_bytes)
{
	size_t bytes =
		roundup(sizeof(struct naming_item) + extra_bytes, _Alignof(struct naming_item));

	if (giver->chunk && bytes > (size_t)(giver->chunk->end - giver->chunk->room))
		pass_on(giver, false);
	if (!giver->chunk) {
		size_t capacity = MAX(bytes, CHUNK_BYTES);
		struct naming_chunk *chunk = giver->chunk = xmalloc(sizeof(*chunk) + capacity);

		*chunk = (struct naming_chunk){ .bytes = capacity,
						.room = chunk->contents,
						.end = chunk->contents + capacity };
	}

	struct naming_chunk *chunk = giver->chunk;
	struct naming_item *item = (struct naming_item *)chunk->room;

	chunk->room += bytes;
	item->next = NULL;
	*(chunk->first ? &chunk->last->next : &chunk->first) = item;
	return chunk->last = item;
}

void naming_queue_give_event(struct naming_giver *giver, struct event *event)
{
	add_item(giver, 0)->event = event;
	giver->chunk->bytes += event->size;
}

/* Most frames have the path or the file of the frame before, and share its copy. */
static size_t bytes_if_new(const char *string, const char *before)
{
	return string && string != before ? strlen(string) + 1 : 0;
}

static const char *copy_if_new(char **room, const char *string, const char *before,
			       const char *copy_before)
{
	if (!string || string == before)
		return string ? copy_before : NULL;

	const char *copy = *room;
	*room = stpcpy(*room, string) + 1;
	return copy;
}

static const struct user_frame no_frame;

static size_t string_bytes(const struct walked_sample *walked)
{
	const struct user_frame *before = &no_frame;
	size_t bytes = 0;

	for (size_t i = 0; i < walked->user_frame_count; before = &walked->user_frames[i++]) {
		const struct user_frame *frame = &walked->user_frames[i];

		bytes += bytes_if_new(frame->code.path, before->code.path) +
			 bytes_if_new(frame->name, before->name) +
			 bytes_if_new(frame->file, before->file);
	}
	return bytes;
}

void naming_queue_give_sample(struct naming_giver *giver, const struct walked_sample *walked)
{
	size_t count = walked->user_frame_count;
	size_t kernel_bytes =
		walked->kernel_frames.count * sizeof(*walked->kernel_frames.addresses);
	struct naming_item *item = add_item(giver, count * sizeof(struct user_frame) +
							   kernel_bytes + string_bytes(walked));
	struct user_frame *frames = (struct user_frame *)(item + 1);
	char *room = (char *)(frames + count);

	item->event = NULL;
	item->walked = *walked;
	item->walked.user_frames = frames;
	if (kernel_bytes)
		item->walked.kernel_frames.addresses =
			memcpy(room, walked->kernel_frames.addresses, kernel_bytes);
	room += kernel_bytes;
	for (size_t i = 0; i < count; i++) {
		const struct user_frame *from = &walked->user_frames[i];
		const struct user_frame *before = i ? from - 1 : &no_frame;
		const struct user_frame *copied = i ? &frames[i - 1] : &no_frame;

		frames[i] = *from;
		frames[i].code.path =
			copy_if_new(&room, from->code.path, before->code.path, copied->code.path);
		frames[i].name = copy_if_new(&room, from->name, before->name, copied->name);
		frames[i].file = copy_if_new(&room, from->file, before->file, copied->file);
	}
}

bool naming_queue_await_idle(struct naming_queue *queue, uint64_t limit_ns)
{
	LOCK_SCOPE(&queue->lock);
	for (uint64_t now_ns; queue->bytes && (now_ns = clock_now_ns()) < limit_ns;) {
		struct timespec until = clock_deadline(MIN(limit_ns, now_ns + NS_PER_S));

		pthread_cond_clockwait(&queue->has_room, &queue->lock, CLOCK_MONOTONIC, &until);
	}
	return !queue->bytes;
}

static struct naming_chunk *take(struct naming_queue *queue)
{
	LOCK_SCOPE(&queue->lock);
	while (!queue->first && !queue->is_closed)
		pthread_cond_wait(&queue->has_work, &queue->lock);

	struct naming_chunk *chunk = queue->first;
	if (chunk)
		queue->first = chunk->next;
	return chunk;
}

bool naming_queue_serve(struct naming_queue *queue,
			void (*visit)(void *context, const struct naming_item *first),
			void *context)
{
	struct naming_chunk *chunk = take(queue);
	if (!chunk)
		return false;

	size_t bytes = chunk->bytes;
	visit(context, chunk->first);
	for (struct naming_item *item = chunk->first; item; item = item->next)
		event_release(item->event);
	free(chunk);

	LOCK_SCOPE(&queue->lock);
	bool was_full = queue->bytes > USUAL_BYTES;

	queue->bytes -= bytes;
	if (was_full || !queue->bytes)
		pthread_cond_broadcast(&queue->has_room);
	return true;
}

void naming_queue_close(struct naming_queue *queue)
{
	LOCK_SCOPE(&queue->lock);
	queue->is_closed = true;
	pthread_cond_signal(&queue->has_work);
}

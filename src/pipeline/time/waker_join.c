#include "pipeline/time/waker_join.h"

#include "base/clock.h"
#include "pipeline/time/lock_wait.h"

/* A thread that has been out of a queue for longer does more than hand on. */
#define MAX_HAND_OVER_NS NS_PER_S

struct wait_key {
	uint64_t thread, id;
};

/* Those who wait on one futex, or on one stack where each thread has a futex of its own. */
struct queue_key {
	uint64_t pid, futex, stack_hash;
};

/* The waker has kept a queue waiting for that span. */
struct blame {
	struct traced_sample waker;
	uint64_t from_ns, until_ns;
};

struct queue {
	pid_t woken_tid;
	uint64_t woken_ns;
	struct blame blame;
};

void waker_join_init(struct waker_join *wakers, struct untimed_stacks *stacks)
{
	*wakers = (struct waker_join){ stacks, TABLE_OF(struct wait_key, struct traced_sample),
				       TABLE_OF(struct queue_key, struct queue) };
}

void waker_join_done(struct waker_join *wakers)
{
	table_for_each(struct traced_sample, waker, &wakers->early)
		untimed_stack_done(wakers->stacks, waker);
	table_for_each(struct queue, queue, &wakers->queues)
		untimed_stack_done(wakers->stacks, &queue->blame.waker);
	table_done(&wakers->early);
	table_done(&wakers->queues);
}

/* Gives their number. */
static size_t queues_of(const struct waker_join *wakers, const struct traced_sample *wait,
			struct queue_key keys[2])
{
	const struct profile *profile = wakers->stacks->profile;
	enum lock_kind lock = lock_wait_kind(profile, wait);
	size_t count = 0;

	if (lock != LOCK_NONE && wait->wait.futex)
		keys[count++] = (struct queue_key){ wait->origin.pid, wait->wait.futex, 0 };
	if (lock == LOCK_BY_STACK)
		keys[count++] =
			(struct queue_key){ wait->origin.pid, 0, lock_wait_place(profile, wait) };
	return count;
}

static uint64_t span_ns(const struct blame *blame)
{
	return blame->until_ns - MIN(blame->until_ns, blame->from_ns);
}

/* The result borrows its frames. */
static struct blame choose(const struct waker_join *wakers, const struct traced_sample *waker,
			   const struct traced_sample *wait, const struct queue_key *keys,
			   size_t key_count)
{
	struct blame own = { *waker, wait->wait.since_ns, waker->time_ns };

	for (size_t i = 0; i < key_count; i++) {
		const struct queue *queue = table_find(&wakers->queues, &keys[i]);

		if (!queue || queue->woken_tid != waker->origin.tid ||
		    queue->woken_ns <= own.from_ns || queue->woken_ns > own.until_ns ||
		    own.until_ns - queue->woken_ns > MAX_HAND_OVER_NS)
			continue;

		struct blame earlier = queue->blame;

		earlier.from_ns = MAX(earlier.from_ns, own.from_ns);
		own.from_ns = queue->woken_ns;
		return span_ns(&earlier) > span_ns(&own) ? earlier : own;
	}
	return own;
}

/* On its way out, a thread may wait briefly once more, as for Python's GIL. That is no new turn. */
static bool is_woken_again(const struct queue *queue, const struct queue *last)
{
	return last->woken_tid == queue->woken_tid && last->woken_ns >= queue->woken_ns &&
	       last->woken_ns - queue->blame.until_ns < span_ns(&queue->blame);
}

static void remember(struct waker_join *wakers, const struct queue_key *key, struct queue last)
{
	struct queue *queue = table_find(&wakers->queues, key);

	if (queue && is_woken_again(queue, &last)) {
		queue->woken_ns = last.woken_ns;
		return;
	}
	last.blame.waker.count = 0;
	last.blame.waker = untimed_stack_keep(wakers->stacks, &last.blame.waker);
	if (queue)
		untimed_stack_done(wakers->stacks, &queue->blame.waker);
	*(struct queue *)table_insert(&wakers->queues, key, NULL) = last;
}

static void join(struct waker_join *wakers, const struct traced_sample *waker,
		 struct traced_sample *wait)
{
	struct queue_key keys[2];
	size_t key_count =
		waker->wake_up.waker == WAKER_INTERRUPT ? 0 : queues_of(wakers, wait, keys);
	struct blame blame = choose(wakers, waker, wait, keys, key_count);

	attribution_leave_out(wakers->stacks->attribution, waker->count - blame.waker.count);
	blame.waker = untimed_stack_keep(wakers->stacks, &blame.waker);
	untimed_stack_add_waker(wakers->stacks, wait, &blame.waker);
	for (size_t i = 0; i < key_count && !untimed_stacks_are_short(wakers->stacks); i++)
		remember(wakers, &keys[i],
			 (struct queue){ wait->origin.tid, waker->time_ns, blame });
	untimed_stack_done(wakers->stacks, &blame.waker);
}

void waker_join_add_waker(struct waker_join *wakers, const struct traced_sample *waker,
			  struct traced_sample *wait)
{
	struct wait_key key = { waker->wake_up.thread, waker->wake_up.id };

	if (wait && !wait->waker_depth)
		join(wakers, waker, wait);
	else if (wait || untimed_stacks_are_full(wakers->stacks) ||
		 table_find(&wakers->early, &key))
		attribution_leave_out(wakers->stacks->attribution, waker->count);
	else
		*(struct traced_sample *)table_insert(&wakers->early, &key, NULL) =
			untimed_stack_keep(wakers->stacks, waker);
}

void waker_join_add_wait(struct waker_join *wakers, struct traced_sample *wait)
{
	struct wait_key key = { wait->wait.thread, wait->wait.id };
	struct traced_sample *waker = table_find(&wakers->early, &key);

	if (!waker)
		return;
	join(wakers, waker, wait);
	untimed_stack_done(wakers->stacks, waker);
	table_remove(&wakers->early, &key);
}

void waker_join_tidy(struct waker_join *wakers, uint64_t horizon_ns)
{
	VECTOR(struct queue_key) still = { 0 };

	table_for_each(struct traced_sample, waker, &wakers->early) {
		attribution_leave_out(wakers->stacks->attribution, waker->count);
		untimed_stack_done(wakers->stacks, waker);
	}
	table_done(&wakers->early);

	table_for_each(struct queue, queue, &wakers->queues) {
		if (queue->woken_ns + MAX_HAND_OVER_NS > horizon_ns)
			continue;
		untimed_stack_done(wakers->stacks, &queue->blame.waker);
		vector_push(&still,
			    *(const struct queue_key *)table_key_of(&wakers->queues, queue));
	}
	vector_for_each(key, &still)
		table_remove(&wakers->queues, key);
	vector_done(&still);
}

void waker_join_move(struct waker_join *wakers, struct copier *copier)
{
	table_for_each(struct traced_sample, waker, &wakers->early)
		untimed_stack_move(waker, copier);
	table_for_each(struct queue, queue, &wakers->queues)
		untimed_stack_move(&queue->blame.waker, copier);
}

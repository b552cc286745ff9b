#include "pipeline/time/wait_time.h"

#include "base/clock.h"
#include "pipeline/time/shared_time.h"
#include "proc/procfs.h"

#define THREAD_BYTES 1024 /* with its place in the table, which is never full */

void wait_time_init(struct wait_time *waits, struct untimed_stacks *stacks)
{
	*waits = (struct wait_time){ stacks, .threads = TABLE_OF(uint64_t, struct waiter) };
	dropped_waits_init(&waits->dropped);
	waker_join_init(&waits->wakers, stacks);
}

static void drop_wait(struct wait_time *waits, struct wait **link)
{
	struct wait *wait = *link;

	*link = wait->next;
	untimed_stack_done(waits->stacks, &wait->stack);
	free(wait);
}

void wait_time_done(struct wait_time *waits)
{
	table_for_each(struct waiter, waiter, &waits->threads) {
		while (waiter->waits)
			drop_wait(waits, &waiter->waits);
	}
	table_done(&waits->threads);
	dropped_waits_done(&waits->dropped);
	waker_join_done(&waits->wakers);
	vector_done(&waits->awaiting);
}

/* NULL if there is no room for it. */
static struct waiter *waiter_of(struct wait_time *waits, uint64_t thread, pid_t tid)
{
	struct waiter *waiter = table_find(&waits->threads, &thread);

	if (!waiter && !untimed_stacks_are_full(waits->stacks)) {
		waiter = table_insert(&waits->threads, &thread, NULL);
		waits->stacks->bytes += THREAD_BYTES;
	}
	if (waiter) {
		waiter->tid = tid;
		waiter->is_missing = false;
	}
	return waiter;
}

static struct wait *add_wait(struct waiter *waiter, uint64_t id, struct traced_sample stack)
{
	struct wait *wait = xmalloc(sizeof(*wait));

	*wait = (struct wait){ .next = waiter->waits, .id = id, .stack = stack };
	return waiter->waits = wait;
}

/* After an exec or a change of name, later time belongs under the new one. */
static void drop_misnamed_stackless(struct wait_time *waits, struct waiter *waiter,
				    const struct traced_sample *sample)
{
	struct wait **link = &waiter->waits;

	while (*link && (*link)->id)
		link = &(*link)->next;
	if (!*link || untimed_stack_has_names_of(&(*link)->stack, sample))
		return;
	shared_time_pay_all(waits, waiter);
	shared_time_write(waits, *link);
	drop_wait(waits, link);
}

/* Its time is lost, but it was taken, and so enters the account. */
static void open_without_room(struct wait_time *waits, const struct traced_sample *sample)
{
	struct traced_sample bare = { .origin = sample->origin,
				      .count = sample->count,
				      .quality.truncation = TRUNCATION_MEMORY_LIMIT };

	dropped_waits_open(&waits->dropped, sample);
	untimed_stack_write(waits->stacks, &bare, (struct spent_time){ 0 });
}

void wait_time_open(struct wait_time *waits, const struct traced_sample *sample)
{
	const struct wait_start *start = &sample->wait;
	struct waiter *waiter = waiter_of(waits, start->thread, sample->origin.tid);

	/* If one is open, its end was lost, and what came after it may have been work. */
	dropped_waits_forget(&waits->dropped, start->thread);
	if (waiter)
		waiter->open = NULL;
	if (!waiter || untimed_stacks_are_full(waits->stacks)) {
		open_without_room(waits, sample);
		return;
	}
	if (sample->count) {
		drop_misnamed_stackless(waits, waiter, sample);
		if (!waiter_find(waiter, 0))
			add_wait(waiter, 0, untimed_stack_of_thread(waits->stacks, sample));
	}

	waiter->open = add_wait(waiter, start->id, untimed_stack_keep(waits->stacks, sample));
	waiter->open->state = start->is_throttled ? WAIT_THROTTLED : start->state;
	waiter->open->site = start->site;
	waiter->open->is_lost = !sample->count;
	waiter_note_start(waits, waiter, waiter->open, start);
	waiter->since_ns = waiter->counted_ns = start->since_ns;
	if (sample->count)
		waker_join_add_wait(&waits->wakers, &waiter->open->stack);
	shared_time_pay_site(waits, waiter, waiter->open);
}

/* Writes and drops the waits that will get no more time, and the thread if that was all. */
static void release(struct wait_time *waits, uint64_t thread, struct waiter *waiter)
{
	if (waiter->is_gone) {
		waiter->open = NULL;
		waiter_accept_timeout(waits, waiter);
		shared_time_pay_all(waits, waiter);
	}
	shared_time_pay_if_due(waits, waiter);
	for (struct wait **link = &waiter->waits; *link;) {
		if (waiter_holds_back(waiter, *link)) {
			link = &(*link)->next;
		} else if ((*link)->is_forgotten || waiter->is_gone) {
			shared_time_write(waits, *link);
			drop_wait(waits, link);
		} else {
			shared_time_write_if_due(waits, *link);
			link = &(*link)->next;
		}
	}
	if (waiter->is_gone && !waiter->waits) {
		table_remove(&waits->threads, &thread);
		waits->stacks->bytes -= THREAD_BYTES;
	}
}

void wait_time_add_waker(struct wait_time *waits, const struct traced_sample *waker)
{
	uint64_t thread = waker->wake_up.thread;
	struct waiter *waiter = table_find(&waits->threads, &thread);
	struct wait *wait = waiter_find(waiter, waker->wake_up.id);

	waker_join_add_waker(&waits->wakers, waker, wait && !wait->is_lost ? &wait->stack : NULL);
	if (!wait || !wait->awaits_waker)
		return;
	waiter_conclude(waits, waiter, wait);
	release(waits, thread, waiter);
}

void wait_time_await_no_wakers(struct wait_time *waits, uint64_t horizon_ns)
{
	waker_join_tidy(&waits->wakers, horizon_ns);
	vector_for_each(thread, &waits->awaiting) {
		struct waiter *waiter = table_find(&waits->threads, thread);

		for (struct wait *wait = waiter ? waiter->waits : NULL; wait; wait = wait->next) {
			if (wait->awaits_waker)
				waiter_conclude(waits, waiter, wait);
		}
		if (waiter)
			release(waits, *thread, waiter);
	}
	vector_done(&waits->awaiting);
}

/* The open wait's time that is not counted yet. It has been in one state since since_ns. */
static struct spent_time take_open_time(struct waiter *waiter, uint64_t since_ns, uint64_t until_ns)
{
	uint64_t from_ns = waiter->counted_ns;

	if (until_ns <= from_ns)
		return (struct spent_time){ 0 };
	waiter->counted_ns = until_ns;

	/* Whole microseconds of the clock, so that the parts of a wait add up. */
	uint64_t us = until_ns / NS_PER_US - from_ns / NS_PER_US;
	return (struct spent_time){ .us = us,
				    .from_ns = from_ns,
				    .until_ns = from_ns + us * NS_PER_US,
				    .waits = from_ns == waiter->since_ns,
				    .longest_ns = (until_ns / NS_PER_US - since_ns / NS_PER_US) *
						  NS_PER_US };
}

static void count_open(struct wait_time *waits, struct waiter *waiter, enum wait_state state,
		       uint64_t since_ns, uint64_t until_ns)
{
	if (until_ns > waiter->counted_ns)
		waiter_write(waits, waiter->open, state,
			     take_open_time(waiter, since_ns, until_ns));
}

static bool is_long_enough(const struct wait_time *waits, const struct waiter *waiter,
			   uint64_t until_ns)
{
	return until_ns >= waiter->since_ns + waits->min_wait_ns;
}

/* Of the time after its waking, the throttled part counts as the first. */
static void count_ended(struct wait_time *waits, struct waiter *waiter,
			const struct wait_report *report, uint64_t limit_ns)
{
	struct wait *wait = waiter->open;
	bool was_blocked = wait->state == WAIT_SLEEP || wait->state == WAIT_UNINTERRUPTIBLE;
	uint64_t woken_ns = was_blocked ? MAX(report->woken_ns ?: report->end_ns, waiter->since_ns)
					: waiter->since_ns;
	uint64_t released_ns = woken_ns + report->throttled_ns;
	uint64_t end_ns = MIN(report->end_ns, limit_ns);

	wait->awaits_waker = was_blocked && report->has_waker && !wait->stack.waker_depth;
	wait->blocked = take_open_time(waiter, waiter->since_ns, MIN(woken_ns, end_ns));
	if (wait->awaits_waker)
		vector_push(&waits->awaiting, report->thread);
	else
		waiter_conclude(waits, waiter, wait);
	count_open(waits, waiter, WAIT_THROTTLED, woken_ns, MIN(released_ns, end_ns));
	count_open(waits, waiter, WAIT_RUNNABLE, released_ns, end_ns);
}

static void end_open(struct wait_time *waits, struct waiter *waiter,
		     const struct wait_report *report, uint64_t limit_ns)
{
	if (report->ended_id == waiter->open->id && is_long_enough(waits, waiter, report->end_ns))
		count_ended(waits, waiter, report, limit_ns);
	if (report->ended_id >= waiter->open->id)
		waiter->open = NULL;
}

void wait_time_report(struct wait_time *waits, const struct event *event, uint64_t limit_ns)
{
	const struct wait_report *report = &event->wait_report;
	struct waiter *waiter = waiter_of(waits, report->thread, report->tid);

	dropped_waits_report(&waits->dropped, report, limit_ns);
	if (waiter && waiter->open)
		end_open(waits, waiter, report, limit_ns);
	for (struct wait *wait = waiter ? waiter->waits : NULL; wait; wait = wait->next)
		wait->is_forgotten = wait->id && wait != waiter->open;

	for (size_t i = 0; i < report->share_count; i++) {
		const struct wait_share *share = &report->shares[i];
		struct wait *wait = share->id ? waiter_find(waiter, share->id) : NULL;

		if (wait)
			wait->is_forgotten = false;
		shared_time_add(waits, waiter, wait, event, share, limit_ns);
	}
	if (!waiter)
		return;
	waiter->is_gone = report->is_last;
	release(waits, report->thread, waiter);
}

void wait_time_settle(struct wait_time *waits, uint64_t end_ns)
{
	wait_time_await_no_wakers(waits, end_ns);
	dropped_waits_settle(&waits->dropped, end_ns);
	table_for_each(struct waiter, waiter, &waits->threads) {
		waiter_accept_timeout(waits, waiter);
		if (waiter->open && is_long_enough(waits, waiter, end_ns))
			count_open(waits, waiter, waiter->open->state, waiter->since_ns, end_ns);
		shared_time_pay_all(waits, waiter);
		for (struct wait *wait = waiter->waits; wait; wait = wait->next)
			shared_time_write(waits, wait);
	}
}

void wait_time_forget_gone(struct wait_time *waits)
{
	VECTOR(uint64_t) gone = { 0 };

	dropped_waits_forget_gone(&waits->dropped);
	table_for_each(struct waiter, waiter, &waits->threads) {
		waiter->is_gone = waiter->is_missing;
		waiter->is_missing = !procfs_thread_exists(waiter->tid);
		if (waiter->is_gone)
			vector_push(&gone,
				    *(const uint64_t *)table_key_of(&waits->threads, waiter));
	}
	vector_for_each(thread, &gone)
		release(waits, *thread, table_find(&waits->threads, thread));
	vector_done(&gone);
}

void wait_time_move(struct wait_time *waits, struct copier *copier)
{
	waker_join_move(&waits->wakers, copier);
	table_for_each(struct waiter, waiter, &waits->threads) {
		for (struct wait *wait = waiter->waits; wait; wait = wait->next)
			untimed_stack_move(&wait->stack, copier);
	}
}

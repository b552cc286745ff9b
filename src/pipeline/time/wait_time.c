#include "pipeline/time/wait_time.h"

#include "base/clock.h"
#include "pipeline/time/report_part.h"
#include "pipeline/time/waiter.h"
#include "proc/procfs.h"

#define MAX_SUM_NS (100 * NS_PER_MS) /* if times are kept */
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

static struct wait *find_wait(const struct waiter *waiter, uint64_t id)
{
	struct wait *wait = waiter ? waiter->waits : NULL;

	while (wait && wait->id != id)
		wait = wait->next;
	return wait;
}

static struct wait *add_wait(struct waiter *waiter, uint64_t id, struct traced_sample stack)
{
	struct wait *wait = xmalloc(sizeof(*wait));

	*wait = (struct wait){ .next = waiter->waits, .id = id, .stack = stack };
	return waiter->waits = wait;
}

static void add_sum(struct wait_sum *sum, const struct wait_sum *more)
{
	for (size_t i = 0; i < WAIT_STATE_COUNT; i++) {
		sum->ns[i] += more->ns[i];
		sum->count[i] += more->count[i];
		sum->longest_ns[i] = MAX(sum->longest_ns[i], more->longest_ns[i]);
	}
	sum->from_ns = MIN(sum->from_ns ?: more->from_ns, more->from_ns ?: sum->from_ns);
	sum->until_ns = MAX(sum->until_ns, more->until_ns);
}

static uint64_t total_ns(const struct wait_sum *sum)
{
	uint64_t ns = 0;

	for (size_t i = 0; i < WAIT_STATE_COUNT; i++)
		ns += sum->ns[i];
	return ns;
}

/* What is less than a microsecond stays for the next time. */
static void write_shared(struct wait_time *waits, struct wait *wait)
{
	struct wait_sum *sum = &wait->shared, rest = { 0 };

	/* If its own time has not been written by now, it was too short. */
	if (waits->min_wait_ns) {
		attribution_leave_out(waits->stacks->attribution, wait->stack.count);
		wait->stack.count = 0;
	}
	for (enum wait_state i = 0; i < WAIT_STATE_COUNT; i++) {
		waiter_write(waits, wait, i,
			     (struct spent_time){ .us = sum->ns[i] / NS_PER_US,
						  .from_ns = sum->from_ns,
						  .until_ns = sum->until_ns,
						  .waits = sum->count[i],
						  .longest_ns = sum->longest_ns[i] });
		rest.ns[i] = sum->ns[i] % NS_PER_US;
	}
	*sum = rest;
}

static struct debt *debt_at(struct waiter *waiter, uint32_t site)
{
	struct debt *unused = NULL;

	for (struct debt *debt = waiter->debts + 1; site && debt < waiter->debts + MAX_DEBTS;
	     debt++) {
		if (debt->site == site)
			return debt;
		if (!debt->site)
			unused = debt;
	}
	if (!unused)
		return waiter->debts;
	unused->site = site;
	return unused;
}

/* wait may be NULL. */
static void pay(struct wait_time *waits, struct debt *debt, struct wait *wait)
{
	if (wait)
		add_sum(&wait->shared, &debt->sum);
	else
		waits->ownerless_ns += total_ns(&debt->sum);
	*debt = (struct debt){ 0 };
}

static void hand_over_stackless(struct wait_time *waits, struct waiter *waiter)
{
	for (size_t i = 0; i < MAX_DEBTS; i++)
		pay(waits, &waiter->debts[i], find_wait(waiter, 0));
}

/* Not if its sample was dropped, or its thread ran before the stack was copied. */
static bool can_stand_in(const struct wait *wait)
{
	return !wait->is_lost && wait->stack.quality.truncation != TRUNCATION_STACK_UNREADABLE;
}

static void pay_debt_of_site(struct wait_time *waits, struct waiter *waiter, struct wait *wait)
{
	for (size_t i = 1; can_stand_in(wait) && i < MAX_DEBTS; i++) {
		if (waiter->debts[i].site == wait->site)
			pay(waits, &waiter->debts[i], wait);
	}
}

/* Where a share's time is to be added. wait is its stand-in, or NULL. */
static struct wait_sum *sum_for(struct waiter *waiter, const struct wait_share *share,
				struct wait *wait)
{
	if (wait && (can_stand_in(wait) || !wait->site))
		return &wait->shared;

	uint32_t site = wait ? wait->site : share->site;
	for (struct wait *other = waiter->waits; site && other; other = other->next) {
		if (other->site == site && can_stand_in(other))
			return &other->shared;
	}
	return &debt_at(waiter, site)->sum;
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
	hand_over_stackless(waits, waiter);
	write_shared(waits, *link);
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
		if (!find_wait(waiter, 0))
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
	pay_debt_of_site(waits, waiter, waiter->open);
}

static bool is_due(const struct wait_time *waits, const struct wait_sum *sum)
{
	return waits->keeps_times && sum->until_ns - sum->from_ns >= MAX_SUM_NS;
}

/* Writes and drops the waits that will get no more time, and the thread if that was all. */
static void release(struct wait_time *waits, uint64_t thread, struct waiter *waiter)
{
	if (waiter->is_gone) {
		waiter->open = NULL;
		waiter_accept_timeout(waits, waiter);
		hand_over_stackless(waits, waiter);
	}
	if (is_due(waits, &waiter->debts[0].sum) && find_wait(waiter, 0))
		pay(waits, &waiter->debts[0], find_wait(waiter, 0));
	for (struct wait **link = &waiter->waits; *link;) {
		if (waiter_holds_back(waiter, *link)) {
			link = &(*link)->next;
		} else if ((*link)->is_forgotten || waiter->is_gone) {
			write_shared(waits, *link);
			drop_wait(waits, link);
		} else {
			if (is_due(waits, &(*link)->shared))
				write_shared(waits, *link);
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
	struct wait *wait = find_wait(waiter, waker->wake_up.id);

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

static struct wait_sum sum_of_share(const struct event *event, const struct wait_share *share,
				    uint64_t limit_ns)
{
	const struct wait_report *report = &event->wait_report;
	struct wait_sum sum = { .from_ns = MIN(report->from_ns, limit_ns),
				.until_ns = MIN(report->until_ns ?: event->time_ns, limit_ns) };

	for (size_t i = 0; i < WAIT_STATE_COUNT; i++) {
		sum.ns[i] = report_part_before(event, share->ns[i], limit_ns);
		sum.count[i] = (uint32_t)report_part_before(event, share->count[i], limit_ns);
		sum.longest_ns[i] = share->longest_ns[i];
	}
	return sum;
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
		struct wait *wait = share->id ? find_wait(waiter, share->id) : NULL;
		struct wait_sum sum = sum_of_share(event, share, limit_ns);

		if (wait)
			wait->is_forgotten = false;
		if (!waiter)
			waits->lost_ns += total_ns(&sum);
		else if (total_ns(&sum))
			add_sum(sum_for(waiter, share, wait), &sum);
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
		hand_over_stackless(waits, waiter);
		for (struct wait *wait = waiter->waits; wait; wait = wait->next)
			write_shared(waits, wait);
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

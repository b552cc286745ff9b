#include "recorder/backlog.h"

#include <string.h>

#include "base/clock.h"
#include "base/memory_budget.h"
#include "base/threads/thread.h"

#define ALWAYS_KEPT_BYTES (256 * KIB)
#define STRETCH_NS NS_PER_S
#define MAX_STRETCHES 1024
#define MAX_LAG_NS (5 * NS_PER_S)
#define LAST_WAIT_NS (2 * NS_PER_S)

void backlog_init(struct backlog *backlog, size_t max_bytes)
{
	*backlog = (struct backlog){ .max_bytes = max_bytes,
				     .headless_waits = TABLE_OF(uint64_t, uint64_t) };
	pthread_mutex_init(&backlog->lock, NULL);
	pthread_cond_init(&backlog->changed, NULL);
}

void backlog_done(struct backlog *backlog)
{
	vector_for_each(stretch, &backlog->stretches)
		event_list_done(&stretch->events);
	vector_done(&backlog->stretches);
	table_done(&backlog->headless_waits);
	pthread_cond_destroy(&backlog->changed);
	pthread_mutex_destroy(&backlog->lock);
}

/* The batch is in memory already, so what is over the budget has to come out of it. */
static size_t bytes_to_keep(const struct backlog *backlog, const struct event_list *batch)
{
	size_t excess = memory_budget_event_excess(), bytes = backlog->bytes;

	if (!excess)
		return backlog->max_bytes;
	vector_for_each(event, batch)
		bytes += (*event)->size;
	return MIN(backlog->max_bytes, MAX(bytes - MIN(bytes, excess), ALWAYS_KEPT_BYTES));
}

static struct backlog_stretch *last_stretch(const struct backlog *backlog)
{
	return &backlog->stretches.items[backlog->stretches.count - 1];
}

static void make_stretch_reach(struct backlog *backlog, uint64_t horizon_ns)
{
	size_t count = backlog->stretches.count;

	if (!count || (count < MAX_STRETCHES &&
		       horizon_ns >= last_stretch(backlog)->first_horizon_ns + STRETCH_NS))
		vector_push(&backlog->stretches,
			    (struct backlog_stretch){ .first_horizon_ns = horizon_ns,
						      .added_ns = clock_now_ns() });
	last_stretch(backlog)->horizon_ns = horizon_ns;
}

static void keep(struct backlog *backlog, struct event *event)
{
	struct backlog_stretch *stretch = last_stretch(backlog);

	backlog->bytes += event->size;
	stretch->bytes += event->size;
	vector_push(&stretch->events, event);
}

static struct event *end_of_wait(const struct event *report)
{
	struct event *end = event_alloc(EVENT_WAIT_REPORT, report->pid, report->time_ns, 0);

	end->wait_report = report->wait_report;
	end->wait_report.shares = NULL;
	end->wait_report.share_count = 0;
	return end;
}

static uint64_t shared_ns(const struct wait_report *report)
{
	uint64_t ns = 0;

	for (size_t i = 0; i < report->share_count; i++) {
		for (size_t state = 0; state < WAIT_STATE_COUNT; state++)
			ns += report->shares[i].ns[state];
	}
	return ns;
}

static void drop_sample(struct backlog *backlog, const struct event *event, bool keeps_head)
{
	const struct wait_start *wait = &event->sample.wait;

	backlog->dropped_samples += event->sample.count;
	if (wait->id && keeps_head)
		keep(backlog, event_new_head_of_wait(event));
	else if (wait->id)
		*(uint64_t *)table_insert(&backlog->headless_waits, &wait->thread, NULL) =
			wait->since_ns;
}

/* Returns whether the report ends a wait whose start the taker has not got. */
static bool count_if_headless(struct backlog *backlog, const struct wait_report *report)
{
	const uint64_t *since_ns = table_find(&backlog->headless_waits, &report->thread);

	if (!since_ns || !(report->ended_id || report->is_last))
		return false;
	backlog->dropped_wait_ns += report->end_ns - MIN(report->end_ns, *since_ns);
	return table_remove(&backlog->headless_waits, &report->thread);
}

void backlog_add(struct backlog *backlog, struct event_list *batch, uint64_t horizon_ns)
{
	LOCK_SCOPE(&backlog->lock);
	size_t max_bytes = bytes_to_keep(backlog, batch);
	size_t max_other_bytes =
		max_bytes + (max_bytes == backlog->max_bytes ? max_bytes : ALWAYS_KEPT_BYTES);

	make_stretch_reach(backlog, horizon_ns);
	vector_for_each(entry, batch) {
		struct event *event = *entry;
		bool is_sample = event->type == EVENT_SAMPLE;
		bool is_headless = event->type == EVENT_WAIT_REPORT &&
				   count_if_headless(backlog, &event->wait_report);

		if (backlog->bytes < (is_sample ? max_bytes : max_other_bytes)) {
			keep(backlog, TAKE(*entry));
		} else if (is_sample) {
			drop_sample(backlog, event, backlog->bytes < max_other_bytes);
		} else if (event->type == EVENT_WAIT_REPORT) {
			backlog->dropped_wait_ns += shared_ns(&event->wait_report);
			/*
			 * Or its wait would seem to go on. There is one for each start that was
			 * kept.
			 */
			if (event->wait_report.ended_id && !is_headless)
				keep(backlog, end_of_wait(event));
		} else {
			event_list_extend_gap(&last_stretch(backlog)->events, event);
		}
	}
	event_list_done(batch);
	pthread_cond_signal(&backlog->changed);
}

void backlog_close(struct backlog *backlog)
{
	LOCK_SCOPE(&backlog->lock);
	backlog->closed = true;
	backlog->closed_ns = clock_now_ns();
	pthread_cond_signal(&backlog->changed);
}

bool backlog_take(struct backlog *backlog, struct event_list *out, uint64_t *horizon_ns)
{
	LOCK_SCOPE(&backlog->lock);
	while (!backlog->stretches.count && !backlog->closed)
		pthread_cond_wait(&backlog->changed, &backlog->lock);
	if (!backlog->stretches.count)
		return false;

	struct backlog_stretch *oldest = backlog->stretches.items;

	*out = oldest->events;
	*horizon_ns = oldest->horizon_ns;
	backlog->bytes -= oldest->bytes;
	backlog->patience_end_ns = oldest->added_ns + MAX_LAG_NS;
	memmove(oldest, oldest + 1, --backlog->stretches.count * sizeof(*oldest));
	return true;
}

bool backlog_allows_waiting(struct backlog *backlog)
{
	uint64_t now_ns = clock_now_ns();

	LOCK_SCOPE(&backlog->lock);
	return now_ns < backlog->patience_end_ns &&
	       !(backlog->closed && now_ns >= backlog->closed_ns + LAST_WAIT_NS) &&
	       backlog->bytes < memory_budget_share(32, backlog->max_bytes / 4) &&
	       !memory_budget_event_excess();
}

bool backlog_is_behind(struct backlog *backlog)
{
	LOCK_SCOPE(&backlog->lock);
	return backlog->stretches.count &&
	       (backlog->bytes > backlog->max_bytes / 8 ||
		clock_now_ns() > backlog->stretches.items[0].added_ns + STRETCH_NS / 2);
}

bool backlog_is_crowded(struct backlog *backlog)
{
	LOCK_SCOPE(&backlog->lock);
	return backlog->bytes > memory_budget_share(4, backlog->max_bytes / 2) ||
	       memory_budget_event_excess();
}

uint64_t backlog_dropped_samples(struct backlog *backlog)
{
	LOCK_SCOPE(&backlog->lock);
	return backlog->dropped_samples;
}

uint64_t backlog_dropped_wait_ns(struct backlog *backlog, uint64_t end_ns)
{
	LOCK_SCOPE(&backlog->lock);
	uint64_t ns = backlog->dropped_wait_ns;

	table_for_each(uint64_t, since_ns, &backlog->headless_waits)
		ns += end_ns - MIN(end_ns, *since_ns);
	return ns;
}

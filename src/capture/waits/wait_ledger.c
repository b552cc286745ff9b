#include "capture/waits/wait_ledger.h"

#include <stdlib.h>

#include "base/clock.h"
#include "bpf/waits/records.h"

#define FORGOTTEN_NS (60 * NS_PER_S)

struct stand_in {
	uint64_t id;
	uint32_t site;
	bool has_waker;
};

struct thread_account {
	uint64_t open_id, swept_ns; /* when the open wait was swept, or 0 */
	uint64_t ended_id, reported_ns, heard_ns;
	__u64 ran_ns;
	uint32_t exec_count;
	struct class_total shared[WAIT_CLASSES];
	struct stand_in stand_ins[WAIT_CLASSES];
};

/* What follows a report's event. */
struct report_room {
	struct wait_report_record record;
	struct wait_share shares[WAIT_CLASSES];
};

struct wait_ledger wait_ledger_make(size_t max_threads, uint64_t min_wait_ns)
{
	return (struct wait_ledger){ .threads = TABLE_OF(uint64_t, struct thread_account),
				     .max_threads = max_threads,
				     .min_wait_ns = min_wait_ns,
				     .random = { 1, 2, 3 } };
}

void wait_ledger_done(struct wait_ledger *ledger)
{
	table_done(&ledger->threads);
}

bool wait_ledger_is_report(struct cursor record)
{
	return cursor_u64(&record) == 0;
}

struct event *wait_ledger_decode(struct cursor record)
{
	struct wait_report_record fields;

	cursor_copy(&record, &fields, sizeof(fields));
	if (record.failed || fields.ended.state > RECORD_RUNNABLE)
		return NULL;

	struct event *event = event_alloc(EVENT_WAIT_REPORT, (pid_t)fields.pid, fields.time_ns,
					  sizeof(struct report_room));
	*(struct report_room *)(event + 1) = (struct report_room){ .record = fields };
	event->wait_report = (struct wait_report){ .thread = fields.thread,
						   .tid = (pid_t)fields.tid,
						   .is_last = fields.is_last,
						   .ended_id = fields.ended.id };
	return event;
}

static uint32_t class_of(const struct ended_wait *wait)
{
	return wait_class(wait->state, wait->woken_ns - wait->since_ns);
}

static enum wait_state state_of(uint32_t kind)
{
	if (kind >= PREEMPTED_CLASS)
		return WAIT_RUNNABLE;
	return kind < WAIT_LENGTHS ? WAIT_SLEEP : WAIT_UNINTERRUPTIBLE;
}

static bool becomes_stand_in(struct wait_ledger *ledger, const struct thread_account *account,
			     const struct ended_wait *wait)
{
	uint32_t kind = class_of(wait);

	if (ledger->min_wait_ns)
		return false;
	/* A sweep favours long waits by itself. One that ended soon may have no user stack. */
	if (account->swept_ns)
		return wait->end_ns >=
		       account->swept_ns +
			       (account->stand_ins[kind].id ? SURELY_COPIED_NS : MIN_SWEPT_WAIT_NS);
	if (!account->stand_ins[kind].id || kind == PREEMPTED_CLASS)
		return true;
	/* A waker is missed if it comes before the thread has left its CPU. */
	if (account->stand_ins[kind].has_waker != wait->has_waker)
		return wait->has_waker;
	return erand48(ledger->random) * (double)WAIT_LENGTH_LIMIT_NS(kind % WAIT_LENGTHS) <
	       (double)(wait->woken_ns - wait->since_ns);
}

/* The class's own stand-in, or else the nearest that waited at the same place. */
static uint64_t stand_in_for(const struct thread_account *account, int kind, uint32_t site)
{
	if (account->stand_ins[kind].id)
		return account->stand_ins[kind].id;
	if (kind == FIRST_TURN_CLASS || !site)
		return 0;

	uint64_t id = 0;
	int nearest = WAIT_CLASSES;
	for (int other = 0; other < WAIT_CLASSES; other++) {
		const struct stand_in *stand_in = &account->stand_ins[other];

		if (stand_in->id && stand_in->site == site && abs(other - kind) < nearest) {
			nearest = abs(other - kind);
			id = stand_in->id;
		}
	}
	return id;
}

/* A thread is preempted anywhere, so all those waits of one program count as of one site. */
static uint32_t site_of_preemption(const struct thread_account *account)
{
	return ~account->exec_count;
}

static struct wait_share *share_for(const struct wait_ledger *ledger,
				    const struct thread_account *account,
				    struct wait_report *report, struct report_room *room, int kind)
{
	uint32_t site = room->record.sites[kind];
	struct wait_share wanted = { .id = stand_in_for(account, kind, site) };

	if (!wanted.id && !ledger->min_wait_ns)
		wanted.site = kind == PREEMPTED_CLASS ? site_of_preemption(account) : site;
	for (size_t i = 0; i < report->share_count; i++) {
		if (room->shares[i].id == wanted.id && room->shares[i].site == wanted.site)
			return &room->shares[i];
	}
	room->shares[report->share_count] = wanted;
	return &room->shares[report->share_count++];
}

/* A sweep's report may be a little behind one that came before it. */
static uint64_t growth(__u64 *known, uint64_t total)
{
	uint64_t grown = total > *known ? total - *known : 0;

	*known += grown;
	return grown;
}

static void add_to_share(struct wait_share *share, enum wait_state state, uint64_t ns,
			 uint64_t count)
{
	share->ns[state] += ns;
	share->longest_ns[state] = MAX(share->longest_ns[state], count ? ns / count : 0);
}

static void enter_report(struct wait_ledger *ledger, struct thread_account *account,
			 struct wait_report *report, struct report_room *room)
{
	const struct wait_report_record *record = &room->record;
	const struct ended_wait *ended = &record->ended;
	struct class_total news[WAIT_CLASSES] = { 0 };

	report->ended_id = 0;
	if (ended->id && ended->id == account->open_id) {
		report->ended_id = ended->id;
		report->woken_ns = ended->woken_ns;
		report->end_ns = ended->end_ns;
		report->throttled_ns = ended->throttled_ns;
		report->has_waker = ended->has_waker;
		account->open_id = 0;
		if (becomes_stand_in(ledger, account, ended))
			account->stand_ins[class_of(ended)] =
				(struct stand_in){ ended->id, ended->site, ended->has_waker };
	} else if (ended->id > account->ended_id &&
		   ended->end_ns - ended->since_ns >= ledger->min_wait_ns) {
		/* It ended under a sweep's hands, which marked it and then let it go. */
		news[class_of(ended)] =
			(struct class_total){ ended->woken_ns - ended->since_ns,
					      ended->end_ns - ended->woken_ns - ended->throttled_ns,
					      1, ended->throttled_ns };
	}
	account->ended_id = MAX(account->ended_id, ended->id);

	for (int kind = 0; kind < WAIT_CLASSES; kind++) {
		struct class_total *shared = &account->shared[kind];
		uint64_t blocked_ns = news[kind].blocked_ns +
				      growth(&shared->blocked_ns, record->totals[kind].blocked_ns);
		uint64_t runnable_ns =
			news[kind].runnable_ns +
			growth(&shared->runnable_ns, record->totals[kind].runnable_ns);
		uint64_t throttled_ns =
			news[kind].throttled_ns +
			growth(&shared->throttled_ns, record->totals[kind].throttled_ns);
		uint64_t count =
			news[kind].count + growth(&shared->count, record->totals[kind].count);

		if (!blocked_ns && !runnable_ns && !throttled_ns && !account->stand_ins[kind].id)
			continue;

		struct wait_share *share = share_for(ledger, account, report, room, kind);
		share->count[state_of(kind)] += (uint32_t)count;
		add_to_share(share, state_of(kind), blocked_ns, count);
		add_to_share(share, WAIT_RUNNABLE, runnable_ns, count);
		add_to_share(share, WAIT_THROTTLED, throttled_ns, count);
	}
	report->shares = room->shares;
	report->from_ns = account->reported_ns ? account->reported_ns : record->first_ns;
	report->ran_ns = growth(&account->ran_ns, record->ran_ns);
	report->until_ns = MAX(report->from_ns, record->still_since_ns ?: record->time_ns);
	account->reported_ns = report->until_ns;
}

/* A thread's last report may have found the ring full. */
static void prune(struct wait_ledger *ledger, uint64_t now_ns)
{
	VECTOR(uint64_t) silent = { 0 };

	ledger->pruned_ns = now_ns;
	table_for_each(struct thread_account, account, &ledger->threads) {
		if (!account->open_id && account->heard_ns + FORGOTTEN_NS < now_ns)
			vector_push(&silent,
				    *(const uint64_t *)table_key_of(&ledger->threads, account));
	}
	vector_for_each(thread, &silent)
		table_remove(&ledger->threads, thread);
	vector_done(&silent);
}

static struct thread_account *account_of(struct wait_ledger *ledger, uint64_t thread,
					 uint64_t now_ns)
{
	if (ledger->threads.count > ledger->max_threads && now_ns > ledger->pruned_ns + NS_PER_S)
		prune(ledger, now_ns);

	struct thread_account *account = table_insert(&ledger->threads, &thread, NULL);
	account->heard_ns = now_ns;
	return account;
}

/* The old program's stacks say nothing about the new one's waits. */
static void note_program(struct thread_account *account, uint32_t exec_count)
{
	if (exec_count != account->exec_count)
		memset(account->stand_ins, 0, sizeof(account->stand_ins));
	account->exec_count = exec_count;
}

void wait_ledger_enter(struct wait_ledger *ledger, struct event *event)
{
	if (event->type == EVENT_SAMPLE && event->sample.wait.id) {
		struct wait_start *wait = &event->sample.wait;
		struct thread_account *account = account_of(ledger, wait->thread, event->time_ns);

		note_program(account, event->sample.exec_count);
		if (wait->state == WAIT_RUNNABLE)
			wait->site = site_of_preemption(account);
		account->open_id = wait->id;
		account->swept_ns = wait->is_swept ? event->time_ns : 0;
	} else if (event->type == EVENT_WAIT_REPORT) {
		struct wait_report *report = &event->wait_report;
		struct report_room *room = (struct report_room *)(event + 1);
		struct thread_account *account = account_of(ledger, report->thread, event->time_ns);

		note_program(account, room->record.exec_count);
		enter_report(ledger, account, report, room);
		if (report->is_last)
			table_remove(&ledger->threads, &report->thread);
	}
}

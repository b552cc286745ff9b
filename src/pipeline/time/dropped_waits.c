#include "pipeline/time/dropped_waits.h"

#include "base/vector.h"
#include "proc/procfs.h"

struct dropped_wait {
	uint64_t id, counted_ns;
	pid_t tid;
	bool is_missing;
};

void dropped_waits_init(struct dropped_waits *waits)
{
	*waits = (struct dropped_waits){ .threads = TABLE_OF(uint64_t, struct dropped_wait) };
}

void dropped_waits_done(struct dropped_waits *waits)
{
	table_done(&waits->threads);
}

void dropped_waits_open(struct dropped_waits *waits, const struct traced_sample *sample)
{
	struct dropped_wait *wait = table_insert(&waits->threads, &sample->wait.thread, NULL);

	*wait = (struct dropped_wait){ sample->wait.id, sample->wait.since_ns, sample->origin.tid,
				       false };
}

void dropped_waits_forget(struct dropped_waits *waits, uint64_t thread)
{
	table_remove(&waits->threads, &thread);
}

static void count(struct dropped_waits *waits, struct dropped_wait *wait, uint64_t until_ns)
{
	if (until_ns <= wait->counted_ns)
		return;
	waits->ns += until_ns - wait->counted_ns;
	wait->counted_ns = until_ns;
}

void dropped_waits_report(struct dropped_waits *waits, const struct wait_report *report,
			  uint64_t limit_ns)
{
	struct dropped_wait *wait = table_find(&waits->threads, &report->thread);

	if (!wait)
		return;
	if (report->ended_id == wait->id)
		count(waits, wait, MIN(report->end_ns, limit_ns));
	if (report->ended_id >= wait->id || report->is_last)
		dropped_waits_forget(waits, report->thread);
}

void dropped_waits_settle(struct dropped_waits *waits, uint64_t end_ns)
{
	table_for_each(struct dropped_wait, wait, &waits->threads)
		count(waits, wait, end_ns);
}

void dropped_waits_forget_gone(struct dropped_waits *waits)
{
	VECTOR(uint64_t) gone = { 0 };

	table_for_each(struct dropped_wait, wait, &waits->threads) {
		if (wait->is_missing)
			vector_push(&gone, *(const uint64_t *)table_key_of(&waits->threads, wait));
		else
			wait->is_missing = !procfs_thread_exists(wait->tid);
	}
	vector_for_each(thread, &gone)
		dropped_waits_forget(waits, *thread);
	vector_done(&gone);
}

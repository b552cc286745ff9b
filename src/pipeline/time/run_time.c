#include "pipeline/time/run_time.h"

#include "base/clock.h"
#include "pipeline/time/report_part.h"
#include "proc/procfs.h"

/* Fewer would favour the code of long turns: short ones go unsampled, and leave them their time. */
#define SAMPLES_PER_SHARING 64
#define THREAD_BYTES 512 /* with its place in the table, which is never full */

struct held_sample {
	struct traced_sample stack;
	uint64_t weight; /* 0 if it has had its share, and only stands by for want of another */
};

struct runner {
	VECTOR(struct held_sample) samples;
	uint64_t reported_ns, written_ns; /* of time on a CPU */
	uint64_t report_time_ns, last_event_ns, shared_ns;
	uint64_t sampled_ns; /* the periods of the samples since that report */
	uint64_t left_cpu_ns; /* if a wait is known to be open */
	bool is_missing;
};

void run_time_init(struct run_time *runs, struct untimed_stacks *stacks)
{
	*runs = (struct run_time){ stacks, .threads = TABLE_OF(pid_t, struct runner) };
}

static void drop_samples(struct run_time *runs, struct runner *runner)
{
	vector_for_each(sample, &runner->samples)
		untimed_stack_done(runs->stacks, &sample->stack);
	vector_done(&runner->samples);
}

void run_time_done(struct run_time *runs)
{
	table_for_each(struct runner, runner, &runs->threads)
		drop_samples(runs, runner);
	table_done(&runs->threads);
}

/* NULL if there is no room for it, and for the idle task, which runs on many CPUs at once. */
static struct runner *runner_of(struct run_time *runs, pid_t tid, uint64_t time_ns)
{
	struct runner *runner = table_find(&runs->threads, &tid);

	if (!runner && tid && !untimed_stacks_are_full(runs->stacks)) {
		runner = table_insert(&runs->threads, &tid, NULL);
		runner->report_time_ns = runs->start_ns;
		runner->shared_ns = time_ns;
		runs->stacks->bytes += THREAD_BYTES;
	}
	if (runner) {
		runner->last_event_ns = time_ns;
		runner->is_missing = false;
	}
	return runner;
}

static void hold(struct runner *runner, struct traced_sample stack, uint64_t weight)
{
	const struct held_sample held = { stack, weight };

	/* Most threads only ever have one. */
	if (!runner->samples.items) {
		runner->samples.items = xmalloc(sizeof(held));
		runner->samples.capacity = 1;
	}
	vector_push(&runner->samples, held);
}

/* What has not been reported yet is judged by the samples, and put right by the next sharing. */
static uint64_t time_due(const struct runner *runner, uint64_t now_ns)
{
	uint64_t until_ns = MIN(runner->left_cpu_ns ?: now_ns, now_ns);
	uint64_t unreported_ns = until_ns - MIN(until_ns, runner->report_time_ns);
	uint64_t ran_ns = runner->reported_ns + MIN(runner->sampled_ns, unreported_ns);

	return ran_ns - MIN(ran_ns, runner->written_ns);
}

static void share_out(struct run_time *runs, struct runner *runner, uint64_t due_ns)
{
	size_t count = runner->samples.count;
	uint64_t us = due_ns / NS_PER_US, weight = 0;

	runner->written_ns += us * NS_PER_US;
	if (!count) {
		runs->ownerless_ns += us * NS_PER_US;
		return;
	}

	struct held_sample *last = &runner->samples.items[count - 1];
	vector_for_each(sample, &runner->samples)
		weight += sample->weight;
	vector_for_each(sample, &runner->samples) {
		uint64_t share = sample == last ? us : us * sample->weight / MAX(weight, 1);
		struct spent_time spent = { ACTIVITY_RUNNING, share,
					    .from_ns = sample->stack.time_ns };

		/* One that only stands by says nothing of when the thread ran. */
		if (!sample->weight) {
			spent.from_ns = runner->shared_ns;
			spent.until_ns = runner->last_event_ns;
		}
		untimed_stack_write(runs->stacks, &sample->stack, spent);
		us -= share;
		weight -= sample->weight;
		if (sample != last)
			untimed_stack_done(runs->stacks, &sample->stack);
	}
	runner->shared_ns = runner->last_event_ns;
	runner->samples.items[0] = (struct held_sample){ last->stack, 0 };
	runner->samples.count = 1;
	runner->samples.items = xreallocarray(runner->samples.items, 1, sizeof(*last));
	runner->samples.capacity = 1;
}

void run_time_see_wait(struct run_time *runs, const struct traced_sample *sample)
{
	struct runner *runner = runner_of(runs, sample->origin.tid, sample->time_ns);

	if (!runner)
		return;
	runner->left_cpu_ns = sample->wait.since_ns;
	if (!sample->count)
		return; /* it was dropped, and has no names */

	/* After an exec or a change of name, what only stands by would give time to the old one. */
	const struct held_sample *held = runner->samples.items;
	if (runner->samples.count == 1 && !held->weight &&
	    !untimed_stack_has_names_of(&held->stack, sample)) {
		share_out(runs, runner, time_due(runner, runner->report_time_ns));
		drop_samples(runs, runner);
	}
	/* Where the time goes if the thread is never caught running. */
	if (!runner->samples.count)
		hold(runner, untimed_stack_of_thread(runs->stacks, sample), 0);
}

static void retire(struct run_time *runs, pid_t tid, struct runner *runner)
{
	share_out(runs, runner, time_due(runner, runner->last_event_ns));
	drop_samples(runs, runner);
	table_remove(&runs->threads, &tid);
	runs->stacks->bytes -= THREAD_BYTES;
}

void run_time_add_sample(struct run_time *runs, const struct traced_sample *sample)
{
	struct runner *runner = runner_of(runs, sample->origin.tid, sample->time_ns);
	uint64_t sampled_ns = sample->value * runs->period_ns;

	if (!runner) {
		struct traced_sample timed = *sample;

		untimed_stack_write(runs->stacks, &timed,
				    (struct spent_time){ ACTIVITY_RUNNING, sampled_ns / NS_PER_US,
							 .from_ns = sample->time_ns });
		return;
	}
	runner->left_cpu_ns = 0;
	runner->sampled_ns += sampled_ns;
	hold(runner, untimed_stack_keep(runs->stacks, sample), sample->value);
	if (runner->samples.count > SAMPLES_PER_SHARING || untimed_stacks_are_short(runs->stacks))
		share_out(runs, runner, time_due(runner, runner->last_event_ns));
}

void run_time_report(struct run_time *runs, const struct event *report, uint64_t limit_ns)
{
	const struct wait_report *times = &report->wait_report;
	struct runner *runner = runner_of(runs, times->tid, report->time_ns);

	if (!runner)
		return;
	runner->reported_ns += report_part_before(report, times->ran_ns, limit_ns);
	runner->report_time_ns = report->time_ns;
	runner->sampled_ns = 0;
	if (times->ended_id)
		runner->left_cpu_ns = 0;
	if (times->is_last)
		retire(runs, times->tid, runner);
}

void run_time_settle(struct run_time *runs, uint64_t end_ns)
{
	table_for_each(struct runner, runner, &runs->threads)
		share_out(runs, runner, time_due(runner, end_ns));
}

void run_time_forget_gone(struct run_time *runs)
{
	VECTOR(pid_t) gone = { 0 };

	table_for_each(struct runner, runner, &runs->threads) {
		pid_t tid = *(const pid_t *)table_key_of(&runs->threads, runner);

		if (runner->is_missing)
			vector_push(&gone, tid);
		else
			runner->is_missing = !procfs_thread_exists(tid);
	}
	vector_for_each(tid, &gone)
		retire(runs, *tid, table_find(&runs->threads, tid));
	vector_done(&gone);
}

void run_time_move(struct run_time *runs, struct copier *copier)
{
	table_for_each(struct runner, runner, &runs->threads) {
		vector_for_each(sample, &runner->samples)
			untimed_stack_move(&sample->stack, copier);
	}
}

/* Made-up waits, samples and reports in; microseconds by stack out. */
#include "pipeline/time/time_attribution.h"

#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory_budget.h"
#include "unit.h"

#define START_NS (1000 * NS_PER_S)
#define AT(ms) (START_NS + (ms)*NS_PER_MS)
#define PERIOD_NS (10 * NS_PER_MS)
#define THREAD 77
#define GONE_TID 5000001 /* above the kernel's limit */

struct rig {
	struct summary summary;
	struct profile *profile;
	struct attribution *attribution;
	struct time_attribution *time;
	uint64_t thread;
	pid_t tid;
};

static int set_up(void **state, enum quantity quantity)
{
	struct rig *rig = *state = xzalloc(sizeof(*rig));

	rig->thread = THREAD;
	rig->tid = getpid();
	rig->profile = profile_new(SIZE_MAX);
	rig->attribution =
		attribution_new(&(struct attribution_options){ .grouping = GROUPING_DEFAULT,
							       .source = event_source_none,
							       .time = &rig->summary.time },
				&rig->summary.samples);
	rig->time = time_attribution_new(&(struct time_attribution_options){
		quantity, rig->attribution, rig->profile, .time = &rig->summary.time });
	time_attribution_start(rig->time, START_NS, PERIOD_NS);
	return 0;
}

static int set_up_off_cpu(void **state)
{
	return set_up(state, QUANTITY_OFF_CPU_TIME);
}

static int set_up_wall(void **state)
{
	return set_up(state, QUANTITY_WALL_TIME);
}

static int tear_down(void **state)
{
	struct rig *rig = *state;

	time_attribution_free(rig->time);
	attribution_free(rig->attribution);
	profile_free(rig->profile);
	free(rig);
	return 0;
}

/* An id of 0 makes it a sample of the CPU. */
static struct event sample_at(const struct rig *rig, uint64_t ms, uint64_t id,
			      enum wait_state state)
{
	return (struct event){ .type = EVENT_SAMPLE,
			       .pid = rig->tid,
			       .time_ns = AT(ms),
			       .sample = { .count = 1,
					   .tid = rig->tid,
					   .comm = "app",
					   .wait = { .id = id,
						     .thread = rig->thread,
						     .since_ns = AT(ms),
						     .state = state } } };
}

static void add_dropped(struct rig *rig, const struct event *event)
{
	struct traced_sample sample = traced_sample_of(event);

	time_attribution_add(rig->time, &sample);
}

static void name(struct rig *rig, const struct event *event, const char *function)
{
	struct traced_sample sample = traced_sample_of(event);
	uint32_t id = profile_intern_frame(
		rig->profile, (struct frame){ .name = function, .kind = FRAME_NATIVE });

	sample.frames = (struct frame_ids){ &id, 1, 1 };
	time_attribution_add(rig->time, &sample);
}

static void wait_in(struct rig *rig, const char *function, uint64_t ms, uint64_t id,
		    enum wait_state state)
{
	struct event sample = sample_at(rig, ms, id, state);

	name(rig, &sample, function);
}

static void work_in(struct rig *rig, const char *function, uint64_t ms)
{
	wait_in(rig, function, ms, 0, WAIT_SLEEP);
}

static void report(struct rig *rig, uint64_t ms, struct wait_report fields)
{
	fields.thread = rig->thread;
	fields.tid = rig->tid;
	fields.end_ns = AT(ms);
	time_attribution_report(rig->time, &(struct event){ .type = EVENT_WAIT_REPORT,
							    .time_ns = AT(ms),
							    .wait_report = fields });
}

/* Of the stacks of that function that end in leaf, which for work is the function itself. */
static uint64_t us_in(const struct rig *rig, const char *function, const char *leaf)
{
	uint64_t us = 0;

	for (uint32_t id = 0; id < profile_stack_count(rig->profile); id++) {
		struct stack stack = profile_stack(rig->profile, id);

		if (strcmp(profile_frame(rig->profile, frame_path_at(stack.frames, 1)).name,
			   function) == 0 &&
		    strcmp(profile_frame(rig->profile, frame_path_at(stack.frames, stack.depth - 1))
				   .name,
			   leaf) == 0)
			us += stack.count;
	}
	return us;
}

static void next_profile(struct rig *rig)
{
	AUTO(profile_free) struct profile *last = rig->profile;

	rig->profile = profile_new(SIZE_MAX);
	profile_marker(rig->profile, MARKER_EXIT); /* so that no frame keeps its id */
	time_attribution_set_profile(rig->time, rig->profile);
}

static void a_wait_is_split_at_its_wake_up(void **state)
{
	struct rig *rig = *state;

	wait_in(rig, "flush", 10, 1, WAIT_UNINTERRUPTIBLE);
	report(rig, 50, (struct wait_report){ .ended_id = 1, .woken_ns = AT(40) });
	time_attribution_settle(rig->time, AT(100));

	assert_int_equal(us_in(rig, "flush", "[io-wait]"), 30000);
	assert_int_equal(us_in(rig, "flush", "[runnable]"), 10000);
	assert_int_equal(rig->summary.time.io_wait_us, 30000);
	assert_int_equal(rig->summary.time.runnable_us, 10000);
	assert_int_equal(rig->summary.time.sleep_us, 0);
	assert_int_equal(rig->summary.samples.written, 1);
}

static void throttled_time_is_apart_from_runnable(void **state)
{
	struct rig *rig = *state;
	struct event start = sample_at(rig, 10, 1, WAIT_RUNNABLE);

	start.sample.wait.is_throttled = true;
	name(rig, &start, "spin");
	time_attribution_settle(rig->time, AT(30));
	assert_int_equal(us_in(rig, "spin", "[throttled]"), 20000);

	report(rig, 90, (struct wait_report){ .ended_id = 1, .throttled_ns = 70 * NS_PER_MS });
	assert_int_equal(us_in(rig, "spin", "[throttled]"), 70000);
	assert_int_equal(us_in(rig, "spin", "[runnable]"), 10000);
	assert_int_equal(rig->summary.time.over_quota_us, 70000);
}

/* Threads go by their tids here, all in one process. */
static void wait_on(struct rig *rig, pid_t tid, uint64_t id, uint64_t ms, uint64_t futex,
		    const char *function)
{
	rig->thread = rig->tid = tid;

	struct event start = sample_at(rig, ms, id, WAIT_SLEEP);

	start.pid = 1;
	start.sample.wait.futex = futex;
	name(rig, &start, function);
}

#define LOCK "pthread_mutex_lock"
#define OTHER_LOCK "pthread_rwlock_wrlock"

static void queue_up(struct rig *rig, pid_t tid, uint64_t id, uint64_t ms, uint64_t futex)
{
	wait_on(rig, tid, id, ms, futex, futex == 1 ? LOCK : OTHER_LOCK);
}

/* A waker of 0 is an interrupt. */
static void wake(struct rig *rig, pid_t tid, uint64_t id, uint64_t ms, pid_t waker,
		 const char *function)
{
	uint32_t frames[] = { profile_marker(rig->profile, MARKER_WOKEN_BY),
			      profile_marker(rig->profile, MARKER_UNKNOWN),
			      profile_intern_frame(rig->profile,
						   (struct frame){ .name = function }) };

	time_attribution_add(
		rig->time,
		&(struct traced_sample){
			.origin.tid = waker,
			.time_ns = AT(ms),
			.wake_up = { id, tid, waker ? WAKER_THREAD : WAKER_INTERRUPT, false },
			.count = 1,
			.quality.truncation = TRUNCATION_NONE,
			.frames = { frames, ARRAY_SIZE(frames), ARRAY_SIZE(frames) } });
}

static void run_again(struct rig *rig, pid_t tid, uint64_t id, uint64_t ms, bool is_last)
{
	rig->thread = rig->tid = tid;
	report(rig, ms,
	       (struct wait_report){ .ended_id = id, .has_waker = true, .is_last = is_last });
}

static void a_waker_may_come_at_any_time(void **state)
{
	struct rig *rig = *state;

	wake(rig, 11, 1, 30, 9, "early");
	queue_up(rig, 11, 1, 10, 1);
	run_again(rig, 11, 1, 30, false);

	queue_up(rig, 12, 1, 40, 1);
	run_again(rig, 12, 1, 70, true);
	wake(rig, 12, 1, 70, 9, "late");

	queue_up(rig, 13, 1, 80, 1);
	run_again(rig, 13, 1, 85, true);
	wake(rig, 14, 1, 90, 9, "of_a_lost_wait");
	time_attribution_settle(rig->time, AT(100));

	assert_int_equal(us_in(rig, LOCK, "early"), 20000);
	assert_int_equal(us_in(rig, LOCK, "late"), 30000);
	assert_int_equal(us_in(rig, LOCK, "[sleep]"), 5000);
	assert_int_equal(rig->summary.time.sleep_us, 55000);
	assert_int_equal(rig->summary.samples.written, 5);
	assert_int_equal(attribution_filtered_samples(rig->attribution), 1);
}

static void a_queue_has_waited_for_whoever_held_it_longest(void **state)
{
	struct rig *rig = *state;

	for (pid_t tid = 11; tid <= 14; tid++)
		queue_up(rig, tid, 1, 0, 1);
	queue_up(rig, 15, 1, 0, 2);
	wake(rig, 11, 1, 100, 9, "holder");
	wake(rig, 15, 1, 101, 11, "of_another_lock");
	wake(rig, 12, 1, 102, 11, "hands_on");
	wake(rig, 13, 1, 103, 12, "hands_on");
	wake(rig, 14, 1, 300, 13, "second_holder");
	for (pid_t tid = 11; tid <= 15; tid++)
		run_again(rig, tid, 1, 400, true);

	assert_int_equal(us_in(rig, LOCK, "holder"), 3 * 400000);
	assert_int_equal(us_in(rig, LOCK, "hands_on"), 0);
	assert_int_equal(us_in(rig, LOCK, "second_holder"), 400000);
	assert_int_equal(us_in(rig, OTHER_LOCK, "of_another_lock"), 400000);
}

static void a_brief_second_wait_does_not_break_the_queue(void **state)
{
	struct rig *rig = *state;

	queue_up(rig, 11, 1, 0, 1);
	queue_up(rig, 12, 1, 0, 1);
	wake(rig, 11, 1, 100, 9, "holder");
	run_again(rig, 11, 1, 100, false);
	queue_up(rig, 11, 2, 101, 1);
	wake(rig, 11, 2, 103, 8, "bystander");
	run_again(rig, 11, 2, 103, true);
	wake(rig, 12, 1, 104, 11, "hands_on");
	run_again(rig, 12, 1, 104, true);

	assert_int_equal(us_in(rig, LOCK, "holder"), 100000 + 104000);
	assert_int_equal(us_in(rig, LOCK, "bystander"), 2000);
}

static void a_wait_that_goes_on_after_a_timeout_is_one(void **state)
{
	struct rig *rig = *state;

	queue_up(rig, 11, 1, 0, 1);
	wake(rig, 11, 1, 10, 0, "timer");
	run_again(rig, 11, 1, 10, false);
	queue_up(rig, 11, 2, 10, 1);
	wake(rig, 11, 2, 30, 9, "holder");
	run_again(rig, 11, 2, 30, false);

	/* It works in between. */
	queue_up(rig, 11, 3, 40, 1);
	wake(rig, 11, 3, 45, 0, "timer");
	run_again(rig, 11, 3, 45, false);
	queue_up(rig, 11, 4, 50, 1);
	wake(rig, 11, 4, 52, 0, "timer");
	run_again(rig, 11, 4, 52, false);
	time_attribution_settle(rig->time, AT(100));

	assert_int_equal(us_in(rig, LOCK, "holder"), 30000);
	assert_int_equal(us_in(rig, LOCK, "timer"), 7000);
}

static void only_a_lock_is_handed_on(void **state)
{
	struct rig *rig = *state;

	for (pid_t tid = 11; tid <= 13; tid++)
		wait_on(rig, tid, 1, 0, tid == 13 ? 2 : 1, "sem_wait");
	wake(rig, 11, 1, 100, 9, "source");
	wake(rig, 12, 1, 101, 11, "first_stage");
	wake(rig, 13, 1, 102, 12, "second_stage");
	for (pid_t tid = 11; tid <= 13; tid++)
		run_again(rig, tid, 1, 200, true);

	assert_int_equal(us_in(rig, "sem_wait", "first_stage"), 200000);
	assert_int_equal(us_in(rig, "sem_wait", "second_stage"), 200000);
}

static void a_timeout_stays_with_its_own_stack(void **state)
{
	struct rig *rig = *state;

	wait_on(rig, 11, 1, 0, 1, LOCK);
	wake(rig, 11, 1, 10, 0, "timer");
	run_again(rig, 11, 1, 10, false);
	wait_on(rig, 11, 2, 10, 2, LOCK);
	wake(rig, 11, 2, 30, 0, "timer");
	run_again(rig, 11, 2, 30, false);
	wait_on(rig, 11, 3, 30, 2, OTHER_LOCK);
	wake(rig, 11, 3, 31, 9, "holder");
	run_again(rig, 11, 3, 31, true);

	assert_int_equal(us_in(rig, LOCK, "timer"), 30000);
	assert_int_equal(us_in(rig, OTHER_LOCK, "holder"), 1000);
}

static void a_wait_that_ends_with_its_thread_is_written(void **state)
{
	struct rig *rig = *state;

	wait_in(rig, "nap", 10, 1, WAIT_SLEEP);
	report(rig, 30, (struct wait_report){ .ended_id = 1, .is_last = true });

	assert_int_equal(us_in(rig, "nap", "[sleep]"), 20000);
}

static void each_profile_gets_its_part_of_a_long_wait(void **state)
{
	struct rig *rig = *state;

	wait_in(rig, "nap", 10, 1, WAIT_SLEEP);
	time_attribution_settle(rig->time, AT(100));
	assert_int_equal(us_in(rig, "nap", "[sleep]"), 90000);

	next_profile(rig);
	time_attribution_settle(rig->time, AT(300));
	assert_int_equal(us_in(rig, "nap", "[sleep]"), 200000);

	next_profile(rig);
	report(rig, 320, (struct wait_report){ .ended_id = 1 });
	time_attribution_settle(rig->time, AT(400));
	assert_int_equal(us_in(rig, "nap", "[sleep]"), 20000);
	assert_int_equal(rig->summary.samples.written, 1);
}

static void waits_without_a_stack_go_to_their_stand_in(void **state)
{
	struct rig *rig = *state;
	const struct wait_share listed = { .id = 1 };
	const struct wait_share shares[] = { { 1, .ns = { [WAIT_SLEEP] = 40 * NS_PER_MS } },
					     { 0, .ns = { [WAIT_RUNNABLE] = 7 * NS_PER_MS } } };

	wait_in(rig, "poll", 0, 1, WAIT_SLEEP);
	report(rig, 1, (struct wait_report){ .ended_id = 1, .shares = &listed, .share_count = 1 });
	report(rig, 100,
	       (struct wait_report){ .shares = shares, .share_count = 2, .from_ns = AT(1) });
	time_attribution_settle(rig->time, AT(100));

	assert_int_equal(us_in(rig, "poll", "[sleep]"), 41000);
	assert_int_equal(us_in(rig, "[unknown]", "[runnable]"), 7000);
}

static void time_without_a_stand_in_goes_to_the_next_stack_of_its_site(void **state)
{
	struct rig *rig = *state;
	const struct wait_share shares[] = { { .ns[WAIT_SLEEP] = 40 * NS_PER_MS, .site = 5 },
					     { .ns[WAIT_SLEEP] = 7 * NS_PER_MS, .site = 6 } };
	struct event later = sample_at(rig, 100, 9, WAIT_SLEEP);

	wait_in(rig, "first", 0, 1, WAIT_SLEEP);
	report(rig, 1, (struct wait_report){ .ended_id = 1 });
	report(rig, 100,
	       (struct wait_report){ .shares = shares, .share_count = 2, .from_ns = AT(1) });
	later.sample.wait.site = 5;
	name(rig, &later, "poll");
	time_attribution_settle(rig->time, AT(102));

	assert_int_equal(us_in(rig, "poll", "[sleep]"), 42000);
	assert_int_equal(us_in(rig, "[unknown]", "[sleep]"), 7000);
}

static void nothing_counts_after_the_stop(void **state)
{
	struct rig *rig = *state;
	const struct wait_share listed = { .id = 1 }, share = { 1, .ns = { 40 * NS_PER_MS } };

	time_attribution_stop(rig->time, AT(100));
	wait_in(rig, "poll", 50, 1, WAIT_SLEEP);
	report(rig, 60, (struct wait_report){ .ended_id = 1, .shares = &listed, .share_count = 1 });
	report(rig, 140,
	       (struct wait_report){ .shares = &share, .share_count = 1, .from_ns = AT(60) });
	rig->thread++;
	wait_in(rig, "ends late", 90, 1, WAIT_SLEEP);
	report(rig, 150, (struct wait_report){ .ended_id = 1 });
	wait_in(rig, "starts late", 160, 2, WAIT_SLEEP);
	time_attribution_settle(rig->time, UINT64_MAX);

	assert_int_equal(us_in(rig, "poll", "[sleep]"), 10000 + 20000);
	assert_int_equal(us_in(rig, "ends late", "[sleep]"), 10000);
	assert_int_equal(us_in(rig, "starts late", "[sleep]"), 0);
	assert_int_equal(rig->summary.samples.written, 3);
}

static void the_time_of_a_dropped_sample_is_lost(void **state)
{
	struct rig *rig = *state;
	struct event sample = sample_at(rig, 10, 1, WAIT_SLEEP);

	sample.sample.count = 0;
	add_dropped(rig, &sample);
	report(rig, 35, (struct wait_report){ .ended_id = 1 });
	time_attribution_settle(rig->time, AT(100));

	assert_int_equal(rig->summary.time.lost_us, 25000);
	assert_int_equal(profile_stack_count(rig->profile), 0);
}

static void a_thread_that_vanished_stops_waiting(void **state)
{
	struct rig *rig = *state;
	const uint64_t later_ns = MAX(clock_now_ns(), START_NS) + 10 * NS_PER_S;

	wait_in(rig, "lives", 0, 1, WAIT_SLEEP);
	rig->thread++;
	rig->tid = GONE_TID;
	wait_in(rig, "vanishes", 0, 1, WAIT_SLEEP);
	/* Its last report may still be on its way. */
	time_attribution_tidy(rig->time, later_ns);
	time_attribution_settle(rig->time, AT(10));
	time_attribution_tidy(rig->time, later_ns + 10 * NS_PER_S);
	time_attribution_settle(rig->time, AT(500));

	assert_int_equal(us_in(rig, "lives", "[sleep]"), 500000);
	assert_int_equal(us_in(rig, "vanishes", "[sleep]"), 10000);
}

static void samples_share_the_time_that_their_thread_ran(void **state)
{
	struct rig *rig = *state;

	work_in(rig, "parse", 5);
	work_in(rig, "parse", 15);
	work_in(rig, "print", 25);
	wait_in(rig, "nap", 36, 1, WAIT_SLEEP);
	report(rig, 100, (struct wait_report){ .ended_id = 1, .ran_ns = 36 * NS_PER_MS });
	time_attribution_settle(rig->time, AT(100));

	assert_int_equal(us_in(rig, "parse", "parse"), 24000);
	assert_int_equal(us_in(rig, "print", "print"), 12000);
	assert_int_equal(rig->summary.time.on_cpu_us + rig->summary.time.sleep_us, 100000);
	assert_int_equal(rig->summary.samples.written, 4);
}

static void a_report_corrects_what_a_cut_estimated(void **state)
{
	struct rig *rig = *state;

	for (uint64_t ms = 1; ms < 50; ms += 10)
		work_in(rig, "spin", ms);
	time_attribution_settle(rig->time, AT(45));
	assert_int_equal(us_in(rig, "spin", "spin"), 45000);

	next_profile(rig);
	report(rig, 48, (struct wait_report){ .ran_ns = 48 * NS_PER_MS, .is_last = true });
	assert_int_equal(us_in(rig, "spin", "spin"), 3000);
}

static void work_that_no_sample_caught_is_unknown(void **state)
{
	struct rig *rig = *state;

	wait_in(rig, "nap", 2, 1, WAIT_SLEEP);
	report(rig, 9,
	       (struct wait_report){ .ended_id = 1, .ran_ns = 2 * NS_PER_MS, .is_last = true });

	assert_int_equal(us_in(rig, "[unknown]", "[unknown]"), 2000);
	assert_int_equal(rig->summary.samples.written, 1);
}

static void the_work_of_a_thread_without_any_stack_is_lost(void **state)
{
	struct rig *rig = *state;

	report(rig, 9, (struct wait_report){ .ran_ns = 2 * NS_PER_MS, .is_last = true });
	time_attribution_settle(rig->time, AT(100));

	assert_int_equal(rig->summary.time.lost_us, 2000);
}

static void a_dropped_sample_names_no_thread(void **state)
{
	struct rig *rig = *state;
	const struct wait_share share = { 0, .ns = { 7 * NS_PER_MS } };
	struct event dropped = sample_at(rig, 10, 1, WAIT_SLEEP);

	dropped.sample.count = 0;
	dropped.sample.comm[0] = '\0';
	add_dropped(rig, &dropped);
	report(rig, 11,
	       (struct wait_report){ .ended_id = 1,
				     .shares = &share,
				     .share_count = 1,
				     .ran_ns = 2 * NS_PER_MS });
	time_attribution_settle(rig->time, AT(11));

	assert_int_equal(profile_stack_count(rig->profile), 0);
	assert_int_equal(rig->summary.time.lost_us, 1000 + 7000 + 2000);
}

static uint64_t us_under(const struct rig *rig, const char *root)
{
	uint64_t us = 0;

	for (uint32_t id = 0; id < profile_stack_count(rig->profile); id++) {
		struct stack stack = profile_stack(rig->profile, id);

		if (strcmp(profile_frame(rig->profile, frame_path_at(stack.frames, 0)).name,
			   root) == 0)
			us += stack.count;
	}
	return us;
}

static void unknown_time_follows_an_exec(void **state)
{
	struct rig *rig = *state;
	const struct wait_share share = { 0, .ns = { 7 * NS_PER_MS } };
	struct wait_report news = {
		.ended_id = 1, .shares = &share, .share_count = 1, .ran_ns = 2 * NS_PER_MS
	};
	struct event renamed = sample_at(rig, 20, 2, WAIT_SLEEP);

	wait_in(rig, "nap", 10, 1, WAIT_SLEEP);
	report(rig, 11, news);
	strcpy(renamed.sample.comm, "next");
	name(rig, &renamed, "nap");
	news.ended_id = 2;
	report(rig, 50, news);
	time_attribution_settle(rig->time, AT(50));

	assert_int_equal(us_under(rig, "app"), 1000 + 7000 + 2000);
	assert_int_equal(us_under(rig, "next"), 30000 + 7000 + 2000);
}

static int set_up_with_little_memory(void **state)
{
	const struct memory_limits limits = { SIZE_MAX / 2, SIZE_MAX / 2,
					      .shared_bytes = 256 * KIB };

	return memory_budget_set(limits) ?: set_up_off_cpu(state);
}

static void too_many_threads_leave_the_account_whole(void **state)
{
	struct rig *rig = *state;
	const uint64_t count = 1000;

	for (rig->thread = 1; rig->thread <= count; rig->thread++)
		wait_in(rig, "nap", 0, 1, WAIT_SLEEP);
	time_attribution_settle(rig->time, AT(1));

	const struct summary_time *time = &rig->summary.time;
	const struct account *account = &rig->summary.samples;
	assert_int_equal(account->written, count);
	assert_in_range(account->complete, 1, count / 4);
	assert_int_equal(account->truncated[TRUNCATION_MEMORY_LIMIT], count - account->complete);
	assert_int_equal(rig->summary.time.sleep_us, account->complete * 1000);
	assert_int_equal(time->sleep_us + time->lost_us, count * 1000);

	for (rig->thread = 1; rig->thread <= count; rig->thread += 2)
		report(rig, 3, (struct wait_report){ .ended_id = 1 });
	time_attribution_settle(rig->time, AT(10));
	assert_int_equal(time->sleep_us + time->lost_us, count / 2 * (3000 + 10000));
}

#define OFF_CPU(test) cmocka_unit_test_setup_teardown(test, set_up_off_cpu, tear_down)
#define WALL(test) cmocka_unit_test_setup_teardown(test, set_up_wall, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		OFF_CPU(a_wait_is_split_at_its_wake_up),
		OFF_CPU(throttled_time_is_apart_from_runnable),
		OFF_CPU(a_waker_may_come_at_any_time),
		OFF_CPU(a_queue_has_waited_for_whoever_held_it_longest),
		OFF_CPU(a_brief_second_wait_does_not_break_the_queue),
		OFF_CPU(a_wait_that_goes_on_after_a_timeout_is_one),
		OFF_CPU(only_a_lock_is_handed_on),
		OFF_CPU(a_timeout_stays_with_its_own_stack),
		OFF_CPU(a_wait_that_ends_with_its_thread_is_written),
		OFF_CPU(each_profile_gets_its_part_of_a_long_wait),
		OFF_CPU(waits_without_a_stack_go_to_their_stand_in),
		OFF_CPU(time_without_a_stand_in_goes_to_the_next_stack_of_its_site),
		OFF_CPU(nothing_counts_after_the_stop),
		OFF_CPU(the_time_of_a_dropped_sample_is_lost),
		OFF_CPU(a_thread_that_vanished_stops_waiting),
		WALL(samples_share_the_time_that_their_thread_ran),
		WALL(a_report_corrects_what_a_cut_estimated),
		WALL(work_that_no_sample_caught_is_unknown),
		WALL(the_work_of_a_thread_without_any_stack_is_lost),
		WALL(a_dropped_sample_names_no_thread),
		WALL(unknown_time_follows_an_exec),
		/* Last, since the limit stays. */
		cmocka_unit_test_setup_teardown(too_many_threads_leave_the_account_whole,
						set_up_with_little_memory, tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* What the programs that time waits and the loader exchange. Both sides compile this. */
#pragma once

#include <linux/types.h>

enum record_wait_state {
	RECORD_SLEEP,
	RECORD_UNINTERRUPTIBLE,
	RECORD_RUNNABLE,
};

/* A class is a state and a length: under 16 µs, under 64 µs, and so on to 268 ms and over. */
#define WAIT_LENGTHS 9
#define PREEMPTED_CLASS (2 * WAIT_LENGTHS)
#define FIRST_TURN_CLASS (PREEMPTED_CLASS + 1) /* a new thread's, which has no stack yet */
#define WAIT_CLASSES (FIRST_TURN_CLASS + 1)
#define WAIT_LENGTH_LIMIT_NS(length) (16384ULL << 2 * (length))

static inline __u32 wait_class(__u32 state, __u64 blocked_ns)
{
	__u32 length = 0;

	if (state == RECORD_RUNNABLE)
		return PREEMPTED_CLASS;
	while (length < WAIT_LENGTHS - 1 && blocked_ns >= WAIT_LENGTH_LIMIT_NS(length))
		length++;
	return state == RECORD_SLEEP ? length : WAIT_LENGTHS + length;
}

/* A sweep leaves a younger wait alone: it would be over before its stack was copied. */
#define MIN_SWEPT_WAIT_NS 5000000ULL
/* On a saturated host, the copy can take nearly this long. */
#define SURELY_COPIED_NS 100000000ULL

/* Of SECTION_WAIT. */
struct wait_start_record {
	__u64 id, thread, since_ns;
	__u16 state, is_throttled;
	__u32 site;
	__u64 futex;
};

enum record_waker {
	RECORD_WAKER_THREAD,
	RECORD_WAKER_UNCLEAR,
	RECORD_WAKER_INTERRUPT,
};

/* Of SECTION_WAKE_UP. */
struct wake_up_record {
	__u64 id, thread;
	__u32 waker, hides_kernel;
};

/* Of SECTION_SLEEPER. */
struct sleeper_record {
	__u64 switch_count, thread_pointer, start_stack, signal_stack, signal_stack_bytes;
	__u64 start_code, end_code, start_data, end_data, exe_bytes;
	__u32 is_only_thread, has_go_handler;
};

struct ended_wait {
	__u64 id, since_ns, woken_ns, end_ns;
	__u16 state, has_waker;
	__u32 site;
	__u64 throttled_ns;
};

struct class_total {
	__u64 blocked_ns, runnable_ns, count, throttled_ns;
};

/* The totals only grow, so one report makes up for another that found no room. */
struct wait_report_record {
	__u64 zero; /* where a sample_record has its time */
	__u64 time_ns, thread, first_ns, ran_ns;
	__u64 still_since_ns; /* or 0: no total has grown since, as a sweep has seen */
	__u32 pid, tid, exec_count, is_last;
	struct ended_wait ended; /* the last that had a stack */
	struct class_total totals[WAIT_CLASSES]; /* of the waits that had none */
	__u32 sites[WAIT_CLASSES]; /* a hash of the user pc and sp of the last of them */
};

/* Counts what wants a stack, in this second and the one before. */
struct demand {
	__u64 since_ns;
	__u32 count, earlier_count;
};

/* Of a cgroup's run queue: see quota.h. */
struct quota_reading {
	__u64 queue, sum, is_throttled;
	__u64 clock; /* 0 if it has never been throttled */
};

struct wait_thread {
	__u64 since_ns; /* of the wait in progress, or 0 */
	__u64 woken_ns, running_since_ns, reported_ns, checked_ns;
	__u64 ran_before_ns; /* its CPU time, by the scheduler, when its last wait began */
	__u64 id, drawn_id, captured_id, swept_id, waker_id;
	struct quota_reading quota; /* when the wait in progress became one for a CPU */
	__u32 epoch, checked_exec_count;
	__u64 unexplained_ns[2]; /* blocked and preempted, in classes that have had no stack */
	__u32 explained_classes, explained_site; /* of the waits that had a stack; of the last */
	__u8 state, is_selected, has_news, owes_end, has_reported, unused[3];
	struct demand demand;
	struct wait_report_record report;
};

/* The loader starts a new epoch at each look at whether a sweep is needed. */
#define WAIT_EPOCHS 4

/* One for each CPU, which alone writes it, but for what the loader clears and sets. */
struct wait_cpu {
	__u32 builder; /* of the program that is running */
	__u32 is_left_out;
	__u64 turn_task, turn_since_ns; /* of the last switch; the thread may have no entry yet */
	struct demand demand, report_demand;
	__u64 savings_ns; /* the time up to which its allowance for unexplained waits is spent */
	/* Waits without a stack, by the epoch of their start: begun here, less ended here. */
	__s64 unseen[WAIT_EPOCHS];
	__u64 missed; /* those of them that a sweep could have caught */
	__u64 runs, finished_runs, taken, ring_full, untracked;
	__u64 untimed_ns; /* that threads have waited while they had no entry */
	__u64 graves; /* dug here so far */
	__u64 unused[4];
};

/* The key of an ended thread's entry whose last report found the ring full. No task's is odd. */
static inline __u64 grave_key(__u32 cpu, __u64 number)
{
	return (number << 24 | cpu) << 1 | 1;
}

/* Set by the loader. An allowance is in stacks a second. */
struct wait_controls {
	__u64 start_ns;
	__u32 is_timing, is_first_sweep, epoch, has_run_out;
	__u32 thread_allowance, cpu_allowance, sweep_allowance;
	__u32 sweeps_all;
};

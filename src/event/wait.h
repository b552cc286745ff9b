/*
 * Time off the CPU. A wait lasts from when a thread leaves a CPU until it is on one again.
 *
 * BPF times every wait, so each thread's totals are exact. Only some waits have their stack taken:
 * all of a thread that switches seldom, a random few of a busy one, and those that a sweep finds
 * still going on, which no long one escapes.
 *
 * A wait with a stack counts for itself. An EVENT_SAMPLE opens it, and it lasts until a report of
 * its thread ends it, however many intervals later. It may be open when the run ends.
 *
 * The other waits are summed by state and by length, in steps of a factor of four. Each sum is
 * shared out to a stand-in: a recent wait of the same thread, state and length that has a stack.
 * A wait becomes the stand-in with a chance in proportion to its length, so a stack can expect the
 * time that was spent in it. Nothing is scaled, and no time is counted twice. A sum that finds no
 * stand-in waits for the thread's next stack from the same site, which BPF then tries to take.
 *
 * If wakers are wanted, whoever ends a wait that has a stack is sampled too. A stand-in lends its
 * waker with its stack.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

enum wait_state {
	WAIT_SLEEP,
	WAIT_UNINTERRUPTIBLE,
	WAIT_RUNNABLE, /* preempted, or woken and not yet running */
	WAIT_THROTTLED, /* the same, while its cgroup is over its quota; no wait starts as this */
	WAIT_STATE_COUNT,
};

/* What it takes to copy a sleeper's stack and find its script frames from outside. */
struct sleeper {
	/* Voluntary and other. While this stays and the thread is not running, it has not run. */
	uint64_t switch_count;
	uint64_t thread_pointer, start_stack;
	uint64_t signal_stack, signal_stack_bytes;
	uint64_t start_code, end_code, start_data, end_data, exe_bytes;
	bool is_only_thread, has_go_handler;
};

/* Part of a sample. */
struct wait_start {
	uint64_t id; /* rises within a thread; 0 in a sample of the CPU */
	uint64_t thread; /* unlike a tid, never reused, and the same after an exec */
	uint64_t since_ns; /* not before the capture's start */
	enum wait_state state;
	uint32_t site; /* the same for a thread's waits in one place; 0 if that is not known */
	uint64_t futex; /* the address that it waits on, or 0 */
	/*
	 * Found by a sweep. If user_stack is USER_STACK_COPIED there are registers but no pieces,
	 * whatever the unwind mode. The capture's observer sees it at once.
	 */
	bool is_swept;
	bool is_throttled; /* at the time of the sample */
};

enum waker {
	WAKER_THREAD, /* the sample's */
	WAKER_UNCLEAR, /* that, or an interrupt of it: the kernel's frames tell */
	WAKER_INTERRUPT,
};

/*
 * Part of a sample that ended a wait. It may come before that wait's own, but not after its report.
 * If the filters leave the waker out, the sample has only the thread's name and kernel frames.
 */
struct wake_up {
	uint64_t id, thread; /* of the wait; id is 0 in any other sample */
	enum waker waker;
	bool hides_kernel; /* its kernel frames are only there to tell the waker by */
};

struct wait_share {
	uint64_t id; /* of the stand-in; 0 if no stack is known */
	uint64_t ns[WAIT_STATE_COUNT];
	uint32_t site; /* if there is no stand-in */
	uint32_t count[WAIT_STATE_COUNT]; /* of the waits, by the state that they began in */
	uint64_t longest_ns[WAIT_STATE_COUNT]; /* at least: the highest mean of one length */
};

/* At the end of each wait with a stack, and about ten times a second from a busy thread. */
struct wait_report {
	uint64_t thread;
	pid_t tid;
	bool is_last; /* the thread is gone; this may come after its process's EVENT_EXIT */

	/* The open wait that has ended, or 0. From woken_ns to end_ns it was runnable. */
	uint64_t ended_id, woken_ns, end_ns;
	uint64_t throttled_ns; /* of that time */
	bool has_waker; /* whose sample may have been lost since */

	/*
	 * The waits without a stack that ended since the last report, from from_ns to until_ns.
	 * Every stand-in is listed, even with no time: no other wait that has ended is named again.
	 */
	const struct wait_share *shares;
	size_t share_count;
	uint64_t from_ns, until_ns; /* 0 for the latter means the report's own time */
	uint64_t ran_ns; /* on a CPU, since the last report */
};

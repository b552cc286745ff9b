/*
 * One thread's waits that may still get time, and the time that no wait of it stands for yet. It
 * is part of wait_time.h.
 */
#pragma once

#include "pipeline/time/wait_time.h"

#define MAX_DEBTS 4

/* Waits that have not been written yet, by state. */
struct wait_sum {
	uint64_t ns[WAIT_STATE_COUNT], longest_ns[WAIT_STATE_COUNT];
	uint32_t count[WAIT_STATE_COUNT];
	uint64_t from_ns, until_ns; /* 0 while it is empty */
};

struct wait {
	struct wait *next;
	uint64_t id; /* 0 stands for the thread's waits without a stack */
	enum wait_state state;
	uint32_t site;
	struct wait_sum shared; /* of the waits that it stands in for */
	struct spent_time blocked; /* once it has ended, until its waker is settled */
	bool is_lost, is_forgotten;
	bool awaits_waker; /* which has been taken */
	bool resumes_last; /* it began at once, and for the same futex */
	struct traced_sample stack;
};

/* Time that no stack of the thread stands for yet. The first is for what none ever will. */
struct debt {
	uint32_t site;
	struct wait_sum sum;
};

struct waiter {
	pid_t tid;
	struct wait *waits;
	struct wait *open; /* one of them, or NULL, as is the next */
	struct wait *timed_out; /* the last, if the thread may have gone on to wait for the same */
	uint64_t since_ns, counted_ns; /* the open one began then, and has its time up to then */
	struct wait_start last_start;
	struct debt debts[MAX_DEBTS];
	bool is_missing, is_gone;
};

/* waiter may be NULL, and so may the result. */
struct wait *waiter_find(const struct waiter *waiter, uint64_t id);

void waiter_write(struct wait_time *waits, struct wait *wait, enum wait_state state,
		  struct spent_time spent);

/* Before its times are set. */
void waiter_note_start(struct wait_time *waits, struct waiter *waiter, struct wait *wait,
		       const struct wait_start *start);

/* For a wait that has ended, and that has its waker or will get none. */
void waiter_conclude(struct wait_time *waits, struct waiter *waiter, struct wait *wait);

/* Leaves the wait that timed out with the timer as its waker. */
void waiter_accept_timeout(struct wait_time *waits, struct waiter *waiter);

static inline bool waiter_holds_back(const struct waiter *waiter, const struct wait *wait)
{
	return wait->awaits_waker || wait == waiter->timed_out;
}

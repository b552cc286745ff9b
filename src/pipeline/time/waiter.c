#include "pipeline/time/waiter.h"

#include "base/clock.h"
#include "pipeline/time/lock_wait.h"

/* Enough to look at a lock again, and too little for any work. */
#define MAX_RECHECK_NS (250 * NS_PER_US)

struct wait *waiter_find(const struct waiter *waiter, uint64_t id)
{
	struct wait *wait = waiter ? waiter->waits : NULL;

	while (wait && wait->id != id)
		wait = wait->next;
	return wait;
}

void waiter_write(struct wait_time *waits, struct wait *wait, enum wait_state state,
		  struct spent_time spent)
{
	static const enum activity activities[] = { [WAIT_SLEEP] = ACTIVITY_SLEEP,
						    [WAIT_UNINTERRUPTIBLE] = ACTIVITY_IO_WAIT,
						    [WAIT_RUNNABLE] = ACTIVITY_RUNNABLE,
						    [WAIT_THROTTLED] = ACTIVITY_THROTTLED };

	spent.activity = activities[state];
	if (wait->is_lost)
		waits->lost_ns += spent.us * NS_PER_US;
	else
		untimed_stack_write(waits->stacks, &wait->stack, spent);
}

static void write_blocked(struct wait_time *waits, struct wait *wait)
{
	if (wait->blocked.us)
		waiter_write(waits, wait, wait->state, wait->blocked);
	wait->blocked = (struct spent_time){ 0 };
}

void waiter_accept_timeout(struct wait_time *waits, struct waiter *waiter)
{
	if (waiter->timed_out)
		write_blocked(waits, TAKE(waiter->timed_out));
}

void waiter_note_start(struct wait_time *waits, struct waiter *waiter, struct wait *wait,
		       const struct wait_start *start)
{
	const struct wait_start *last = &waiter->last_start;

	wait->resumes_last = start->futex && start->id == last->id + 1 &&
			     start->futex == last->futex &&
			     start->since_ns < waiter->counted_ns + MAX_RECHECK_NS;
	waiter->last_start = *start;
	if (!wait->resumes_last)
		waiter_accept_timeout(waits, waiter);
}

static void take_over(struct spent_time *later, struct spent_time *earlier)
{
	later->us += earlier->us;
	later->from_ns = earlier->from_ns ?: later->from_ns;
	later->until_ns = MAX(later->until_ns, earlier->until_ns);
	later->waits += earlier->waits;
	later->longest_ns = MAX(later->longest_ns, earlier->longest_ns);
	*earlier = (struct spent_time){ 0 };
}

/*
 * Some locks, such as the JVM's monitors, wake a waiter by a timer to look again. To the program
 * that is one wait, so all its parts go to the thread that ends the last.
 */
void waiter_conclude(struct wait_time *waits, struct waiter *waiter, struct wait *wait)
{
	const struct profile *profile = waits->stacks->profile;
	const struct traced_sample *stack = &wait->stack;
	struct wait *earlier = waiter->timed_out;

	if (earlier && earlier->id + 1 == wait->id && wait->resumes_last && stack->waker_depth &&
	    lock_wait_place(profile, &earlier->stack) == lock_wait_place(profile, stack))
		take_over(&wait->blocked, &earlier->blocked);
	waiter_accept_timeout(waits, waiter);
	wait->awaits_waker = false;
	if (stack->wait.futex && stack->waker_depth && stack->wake_up.waker == WAKER_INTERRUPT &&
	    lock_wait_kind(profile, stack) != LOCK_NONE)
		waiter->timed_out = wait;
	else
		write_blocked(waits, wait);
}

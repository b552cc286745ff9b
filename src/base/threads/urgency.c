#include "base/threads/urgency.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/threads/thread.h"

#define URGENT_NICENESS (-20)
/* From Linux 6.12, a short slice lets a waking thread preempt the running one. */
#define SHORT_SLICE_NS (100 * NS_PER_US)

struct member {
	LIST_ENTRY(member) link;
	pid_t tid; /* 0 unless it is in the list */
	enum pressure level;
};

static struct {
	pthread_mutex_t lock;
	LIST_HEAD(, member) members;
	enum pressure pressure;
	int usual_niceness;
} all = { .lock = PTHREAD_MUTEX_INITIALIZER };

static _Thread_local struct member self;

__attribute__((constructor)) static void note_usual_niceness(void)
{
	all.usual_niceness = getpriority(PRIO_PROCESS, 0);
}

static bool set_schedule(pid_t tid, int niceness, uint64_t slice_ns)
{
	/* The kernel's struct sched_attr, which glibc declares only from 2.41. */
	struct {
		uint32_t size, policy;
		uint64_t flags;
		int32_t nice;
		uint32_t priority;
		uint64_t runtime_ns, deadline_ns, period_ns;
	} attr = {
		.size = sizeof(attr),
		.policy = SCHED_OTHER,
		.nice = niceness,
		.runtime_ns = slice_ns,
	};

	/* Whoever started us with chrt is chasing a real-time hog, and knows better. */
	int policy = sched_getscheduler(tid);
	return policy == SCHED_FIFO || policy == SCHED_RR ||
	       syscall(SYS_sched_setattr, tid, &attr, 0) == 0;
}

static void apply(const struct member *member)
{
	if (all.pressure < member->level)
		set_schedule(member->tid, all.usual_niceness, 0);
	else if (!set_schedule(member->tid, URGENT_NICENESS, SHORT_SLICE_NS))
		set_schedule(member->tid, all.usual_niceness, SHORT_SLICE_NS);
}

void urgency_join(enum pressure level)
{
	LOCK_SCOPE(&all.lock);
	if (!self.tid)
		LIST_INSERT_HEAD(&all.members, &self, link);
	self.tid = gettid();
	self.level = level;
	/* A new thread has its creator's priority. */
	if (all.pressure >= level || getpriority(PRIO_PROCESS, 0) != all.usual_niceness)
		apply(&self);
}

void urgency_leave(void)
{
	LOCK_SCOPE(&all.lock);
	if (self.tid)
		LIST_REMOVE(&self, link);
	self.tid = 0;
}

void urgency_set_pressure(enum pressure pressure)
{
	LOCK_SCOPE(&all.lock);
	enum pressure earlier = all.pressure;
	struct member *member;

	all.pressure = pressure;
	LIST_FOREACH(member, &all.members, link)
	{
		if ((earlier < member->level) != (pressure < member->level))
			apply(member);
	}
}

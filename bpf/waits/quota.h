/*
 * How much of a wait for a CPU was spent over the cgroup's quota.
 *
 * A look at the switch would miss a thread that is queued when its cgroup runs out, and would not
 * tell when the throttling ended. But each cgroup's run queue sums up the time for which it, or one
 * above it, has been throttled. That sum is read when the thread becomes runnable, and when it
 * runs.
 */
#pragma once

#include "bpf/common.h"

/* Shorter waits are the frequent ones, and are spared the second reading. */
#define MIN_THROTTLED_NS 50000
#define SHARE_BITS 16

/* The clock by which this kernel keeps the sum. */
static __always_inline __u64 queue_clock(struct cfs_rq *queue)
{
	struct rq *cpu = BPF_CORE_READ(queue, rq);

	if (bpf_core_field_exists(queue->throttled_clock_self))
		return BPF_CORE_READ(cpu, clock);
	if (bpf_core_field_exists(queue->throttled_clock_pelt))
		return BPF_CORE_READ(cpu, clock_pelt) - BPF_CORE_READ(cpu, lost_idle_time);
	return BPF_CORE_READ(cpu, clock_task);
}

static __always_inline void read_queue(struct cfs_rq *queue, struct quota_reading *reading)
{
	__u64 since = 0, sum = 0;

	if (bpf_core_field_exists(queue->throttled_clock_self)) {
		sum = BPF_CORE_READ(queue, throttled_clock_self_time);
		since = BPF_CORE_READ(queue, throttled_clock_self);
	} else if (bpf_core_field_exists(queue->throttled_clock_pelt)) {
		sum = BPF_CORE_READ(queue, throttled_clock_pelt_time);
		if (BPF_CORE_READ(queue, throttle_count))
			since = BPF_CORE_READ(queue, throttled_clock_pelt);
	} else if (bpf_core_field_exists(queue->throttled_clock_task)) {
		sum = BPF_CORE_READ(queue, throttled_clock_task_time);
		if (BPF_CORE_READ(queue, throttle_count))
			since = BPF_CORE_READ(queue, throttled_clock_task);
	}
	reading->queue = (__u64)queue;
	reading->clock = sum || since ? queue_clock(queue) : 0;
	reading->is_throttled = since != 0;
	reading->sum = sum + (since && reading->clock > since ? reading->clock - since : 0);
}

static __always_inline bool kernel_has_quotas(void)
{
	return bpf_core_field_exists(((struct cfs_rq *)0)->throttle_count);
}

/* When the task becomes runnable. */
static __always_inline void quota_start(struct quota_reading *start, struct task_struct *task)
{
	if (kernel_has_quotas())
		read_queue(BPF_CORE_READ(task, se.cfs_rq), start);
}

/* The part of runnable_ns, which has passed since the start. */
static __always_inline __u64 quota_throttled_ns(const struct quota_reading *start,
						struct task_struct *task, __u64 runnable_ns)
{
	struct quota_reading end;

	if (!kernel_has_quotas() || runnable_ns < MIN_THROTTLED_NS || !start->queue)
		return 0;
	read_queue((struct cfs_rq *)start->queue, &end);

	/* A real-time thread has a queue too, but is not held by it. */
	if (!end.clock || end.sum < start->sum || BPF_CORE_READ(task, prio) < MAX_RT_PRIO)
		return 0;

	__u64 sum = end.sum - start->sum, span = end.clock - start->clock;

	/* The clock of an idle CPU stands still. */
	if (sum >= span)
		return sum || end.is_throttled ? runnable_ns : 0;
	/* As a share, since before Linux 6.6 the clock slows down with the CPU's frequency. */
	if (start->clock && start->queue == (__u64)BPF_CORE_READ(task, se.cfs_rq))
		return runnable_ns * ((sum << SHARE_BITS) / span) >> SHARE_BITS;
	return sum < runnable_ns ? sum : runnable_ns;
}

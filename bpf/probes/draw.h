/*
 * Chooses the calls whose stacks are taken. Each is taken with a chance of one in N and then weighs
 * N, so totals are true on average, however N changes and whatever pattern the calls have.
 */
#pragma once

#include "bpf/container.h"

#define FREE_DEBT_NS 1000000000ULL
#define SAMPLES_PER_DOUBLING 128
#define MAX_DOUBLINGS 20

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct probe_cpu);
} probe_cpus SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct probe_budget);
} probe_budget SEC(".maps");

static __always_inline struct probe_cpu *own_probe_cpu(void)
{
	__u32 cpu = bpf_get_smp_processor_id();

	return bpf_map_lookup_elem(&probe_cpus, &cpu);
}

static __always_inline struct probe_budget *the_probe_budget(void)
{
	return bpf_map_lookup_elem(&probe_budget, &(__u32){ 0 });
}

/* Even. The filters cost more than many a call, so their verdict holds for as long as this does. */
static __always_inline __u64 verdict_key(void)
{
	__u64 key = bpf_get_current_pid_tgid() * GOLDEN_RATIO;

	key = (key ^ bpf_jiffies64()) * GOLDEN_RATIO;
	key = (key ^ cgroup_moves) * GOLDEN_RATIO;
	if (settings.by_comm) {
		struct task_struct *task = current_task();

		key = (key ^ BPF_CORE_READ(task, self_exec_id)) * GOLDEN_RATIO;
	}
	return key << 1;
}

static __always_inline bool wins_one_in(__u64 count)
{
	return count == 1 || (bpf_get_prandom_u32() * count) >> 32 == 0;
}

static __always_inline __u64 period_within_budget(void)
{
	const struct probe_budget *budget = the_probe_budget();
	if (!budget)
		return MAX_PROBE_WEIGHT;

	__u64 free_ns = bpf_ktime_get_ns() + FREE_DEBT_NS, paid_ns = budget->paid_ns;
	__u64 weight = settings.probe_period;

	if (paid_ns > free_ns) {
		__u64 doublings =
			1 + (paid_ns - free_ns) / (SAMPLES_PER_DOUBLING * budget->cost_ns);

		weight <<= doublings < MAX_DOUBLINGS ? doublings : MAX_DOUBLINGS;
		if (weight > MAX_PROBE_WEIGHT)
			weight = MAX_PROBE_WEIGHT;
	}
	return weight;
}

/* The call's weight, or 0 if it is passed over. */
static __always_inline __u32 draw_call(void)
{
	__u64 weight = period_within_budget();

	return wins_one_in(weight) ? weight : 0;
}

static __always_inline void pay_for_sample(void)
{
	struct probe_budget *budget = the_probe_budget();
	__u64 now_ns = bpf_ktime_get_ns();

	if (!budget)
		return;
	if (budget->paid_ns < now_ns)
		budget->paid_ns = now_ns;
	__sync_fetch_and_add(&budget->paid_ns, budget->cost_ns);
}

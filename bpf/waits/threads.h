/* The entries of the threads whose waits are timed, and what the kernel knows of a thread. */
#pragma once

#include "bpf/samplers/sample.h"

#define UNEXPLAINED_NS 10000000ULL /* make a thread's next wait of that kind want a stack */

/* By the task's address, which an exec does not change. The entry goes at its last switch. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, __u64);
	__type(value, struct wait_thread);
} wait_threads SEC(".maps");

volatile struct wait_controls wait_controls = {};
struct wait_thread blank_thread = {};

static __always_inline struct wait_thread *find_thread(__u64 task)
{
	return bpf_map_lookup_elem(&wait_threads, &task);
}

static __always_inline __u32 task_state(struct task_struct *task)
{
	if (bpf_core_field_exists(task->state))
		return BPF_CORE_READ(task, state);
	return BPF_CORE_READ(task, __state);
}

/* The kernel's idle workers sleep uninterruptibly, but wait for no device. */
static __always_inline enum record_wait_state wait_state_of(__u32 state)
{
	if (state == TASK_RUNNING)
		return RECORD_RUNNABLE;
	return (state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) == TASK_UNINTERRUPTIBLE
		       ? RECORD_UNINTERRUPTIBLE
		       : RECORD_SLEEP;
}

static __always_inline __u64 switch_count(struct task_struct *task)
{
	return BPF_CORE_READ(task, nvcsw) + BPF_CORE_READ(task, nivcsw);
}

static __always_inline __u64 cpu_time_ns(__u64 task)
{
	return BPF_CORE_READ((struct task_struct *)task, se.sum_exec_runtime);
}

static __always_inline bool is_on_cpu(struct task_struct *task)
{
	if (bpf_core_field_exists(task->on_cpu))
		return BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu); /* an int, or later a byte */
	return task == current_task();
}

static __always_inline __u32 last_cpu(struct task_struct *task)
{
	return bpf_core_field_exists(task->wake_cpu) ? BPF_CORE_READ(task, wake_cpu) : 0;
}

static __always_inline bool is_cpu_left_out(struct task_struct *task)
{
	__u32 last = last_cpu(task);
	const struct wait_cpu *cpu = bpf_map_lookup_elem(&wait_cpus, &last);

	return !cpu || cpu->is_left_out;
}

static __always_inline bool filters_can_change(void)
{
	return settings.by_comm || settings.cgroup_count || settings.by_container;
}

/* Our own waits are left out, since each would cause more. */
VERIFIED_ONCE int is_wait_candidate(__u64 task_address)
{
	struct task_struct *task = (struct task_struct *)task_address;
	__u32 pid = process_id(task);

	return pid != settings.own_pid && is_candidate(pid) &&
	       (!settings.by_thread || has_thread_role(visible_id(task), THREAD_CHOSEN)) &&
	       !(settings.user_only && BPF_CORE_READ(task, flags) & PF_KTHREAD);
}

/* Overwrites the record builder. */
static __always_inline bool passes_changing_filters(__u64 task)
{
	return is_selected(task) && (!settings.by_container || is_in_wanted_container(task));
}

static __always_inline struct wait_thread *add_thread(__u64 address, __u64 now_ns)
{
	struct task_struct *task = (struct task_struct *)address;
	bool is_added = !bpf_map_update_elem(&wait_threads, &address, &blank_thread, BPF_NOEXIST);
	struct wait_thread *thread = find_thread(address);

	if (!thread)
		wait_controls.has_run_out = true;
	if (!thread || !is_added)
		return thread;
	thread->unexplained_ns[0] = thread->unexplained_ns[1] = UNEXPLAINED_NS;
	thread->is_selected = !filters_can_change();
	thread->reported_ns = thread->report.first_ns = now_ns;
	thread->report.pid = process_id(task);
	thread->report.tid = visible_id(task);
	thread->report.thread = now_ns * GOLDEN_RATIO + thread->report.tid;
	return thread;
}

/* Of a thread that has had no entry so far, the time off the CPU, if it was born during the run. */
static __always_inline __u64 untimed_ns(struct task_struct *task, __u64 now_ns)
{
	__u64 born_ns = BPF_CORE_READ(task, start_time);
	__u64 ran_ns = cpu_time_ns((__u64)task);

	if (born_ns < wait_controls.start_ns || born_ns + ran_ns > now_ns)
		return 0;
	return now_ns - born_ns - ran_ns;
}

/* Tells apart most of the places where a thread waits, for next to nothing. */
VERIFIED_ONCE int wait_site(__u64 task_address)
{
	struct task_struct *task = (struct task_struct *)task_address;
	struct user_registers *registers = BPF_CORE_READ(task, stack) + registers_offset;
	__u64 pc, sp;

	bpf_probe_read_kernel(&pc, sizeof(pc), &registers->pc);
	bpf_probe_read_kernel(&sp, sizeof(sp), &registers->sp);
	return (pc * GOLDEN_RATIO + sp) * 0xd6e8feb86659fd93ULL >> 32;
}

static __always_inline __u64 awaited_futex(struct task_struct *task)
{
	struct user_registers *registers = BPF_CORE_READ(task, stack) + registers_offset;
	__u64 value;

	bpf_probe_read_kernel(&value, sizeof(value), &SYSCALL_NUMBER(registers));
	if (value != SYSCALL_FUTEX)
		return 0;
	bpf_probe_read_kernel(&value, sizeof(value), &SYSCALL_ARGUMENT_1(registers));
	return value;
}

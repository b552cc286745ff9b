/*
 * Times every wait of the selected threads, and takes the stack of some. event/wait.h explains
 * the estimate.
 *
 * The scheduler's locks keep a thread's switches and wake-ups apart, so its entry needs no other.
 */
#pragma once

#include "bpf/samplers/sample.h"

#define SECOND_NS 1000000000ULL
#define REPORT_NS 100000000ULL
#define FILTER_CHECK_NS 100000000ULL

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

/* Says yes to all within the allowance, and beyond it by chance, which no pattern can follow. */
static __always_inline bool draw(struct demand *demand, __u32 allowance, __u64 now_ns)
{
	__u64 age_ns = now_ns - demand->since_ns;

	if (age_ns >= SECOND_NS) {
		demand->earlier_count = age_ns < 2 * SECOND_NS ? demand->count : 0;
		demand->count = 0;
		demand->since_ns = now_ns;
	}

	__u32 rate = ++demand->count;
	if (rate < demand->earlier_count)
		rate = demand->earlier_count;
	return rate <= allowance || (__u64)bpf_get_prandom_u32() * rate >> 32 < allowance;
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

	if (!thread || !is_added)
		return thread;
	thread->is_selected = !filters_can_change();
	thread->reported_ns = thread->report.first_ns = now_ns;
	thread->report.pid = process_id(task);
	thread->report.tid = visible_id(task);
	thread->report.thread = now_ns * 0x9e3779b97f4a7c15ULL + thread->report.tid;
	return thread;
}

/* Tells apart most of the places where a thread waits, for next to nothing. */
VERIFIED_ONCE int wait_site(__u64 task_address)
{
	struct task_struct *task = (struct task_struct *)task_address;
	struct user_registers *registers = BPF_CORE_READ(task, stack) + registers_offset;
	__u64 pc, sp;

	bpf_probe_read_kernel(&pc, sizeof(pc), &registers->pc);
	bpf_probe_read_kernel(&sp, sizeof(sp), &registers->sp);
	return (pc * 0x9e3779b97f4a7c15ULL + sp) * 0xd6e8feb86659fd93ULL >> 32;
}

static __always_inline bool send_report(struct wait_thread *thread, __u64 task_address)
{
	struct task_struct *task = (struct task_struct *)task_address;
	void *ring = own_sample_ring();
	if (!ring)
		return false;

	thread->report.exec_count = BPF_CORE_READ(task, self_exec_id);
	thread->reported_ns = thread->report.time_ns = bpf_ktime_get_ns();
	if (bpf_ringbuf_output(ring, &thread->report, sizeof(thread->report),
			       wake_flag(ring, false)))
		return false;
	thread->has_news = thread->owes_end = false;
	return true;
}

static __always_inline void end_wait(struct wait_cpu *cpu, struct wait_thread *thread, __u64 task,
				     __u64 now_ns)
{
	__u64 since_ns = thread->since_ns, woken_ns = thread->woken_ns;

	if (now_ns < since_ns)
		now_ns = since_ns;
	if (woken_ns < since_ns || woken_ns > now_ns)
		woken_ns = thread->state == RECORD_RUNNABLE ? since_ns : now_ns;

	/* Atomic for its order: either a sweep sees that the wait is over, or we see its mark. */
	bool is_sweepable = now_ns - since_ns >= MIN_SWEPT_WAIT_NS;
	if (is_sweepable || wait_controls.sweeps_all)
		__sync_fetch_and_add(&thread->since_ns, -since_ns);
	else
		thread->since_ns = 0;

	bool is_captured = thread->captured_id == thread->id;
	if (!is_captured && wait_controls.epoch - thread->epoch < 2)
		cpu->unseen[thread->epoch % WAIT_EPOCHS]--;
	if (is_captured || *(volatile __u64 *)&thread->swept_id == thread->id) {
		thread->report.ended = (struct ended_wait){ thread->id, since_ns,      woken_ns,
							    now_ns,	thread->state, 0 };
		thread->report.ended.site = wait_site(task);
		thread->owes_end = true;
		return;
	}

	__u64 class = wait_class(thread->state, woken_ns - since_ns);
	barrier_var(class);
	if (class >= WAIT_CLASSES)
		return;
	thread->report.totals[class].blocked_ns += woken_ns - since_ns;
	thread->report.totals[class].runnable_ns += now_ns - woken_ns;
	/* The shortest waits are the most frequent, and the least likely to lack a stand-in. */
	if (class || !thread->has_news)
		thread->report.sites[class] = wait_site(task);
	thread->has_news = true;
	cpu->missed += woken_ns - since_ns >= 2 * MIN_SWEPT_WAIT_NS &&
		       thread->report.sites[class] != thread->report.ended.site;
}

VERIFIED_ONCE int switch_in(__u64 task, __u64 now_ns)
{
	struct wait_thread *thread = find_thread(task);
	struct wait_cpu *cpu = own_wait_cpu();
	if (!thread || !cpu)
		return 0;

	thread->running_since_ns = now_ns;
	if (thread->since_ns)
		end_wait(cpu, thread, task, now_ns);
	if (thread->owes_end || (thread->has_news && now_ns > thread->reported_ns + REPORT_NS))
		send_report(thread, task);
	return 0;
}

static __always_inline void check_filters(struct wait_thread *thread, __u64 address, __u64 now_ns)
{
	struct task_struct *task = (struct task_struct *)address;
	__u32 exec_count = BPF_CORE_READ(task, self_exec_id);

	if (now_ns < thread->checked_ns + FILTER_CHECK_NS &&
	    exec_count == thread->checked_exec_count)
		return;
	thread->checked_ns = now_ns;
	thread->checked_exec_count = exec_count;
	thread->is_selected = passes_changing_filters(address);
}

/* No later report makes up for the last, so its loss is counted as that of a sample. */
static __always_inline void remove_thread(struct wait_cpu *cpu, struct wait_thread *thread,
					  __u64 task)
{
	thread->report.is_last = true;
	if (thread->id && !send_report(thread, task)) {
		cpu->taken++;
		cpu->ring_full++;
	}
	bpf_map_delete_elem(&wait_threads, &task);
}

/* Returns whether to take the stack. */
VERIFIED_ONCE int switch_out(__u64 task, __u64 is_preempted, __u64 now_ns)
{
	struct wait_thread *thread = find_thread(task);
	struct wait_cpu *cpu = own_wait_cpu();
	if (!cpu || (!thread && (cpu->is_left_out || !is_wait_candidate(task))))
		return false;

	__u32 state = is_preempted ? TASK_RUNNING : task_state((struct task_struct *)task);
	if (!thread && !(state & TASK_DEAD)) {
		thread = add_thread(task, now_ns);
		cpu->untracked += !thread;
	}
	if (!thread)
		return false;

	/* A sweep took it for waiting just as it began to run. */
	if (thread->since_ns)
		end_wait(cpu, thread, task, thread->since_ns);

	bool was_selected = thread->is_selected;
	if (filters_can_change() && !(state & TASK_DEAD))
		check_filters(thread, task, now_ns);
	*(volatile __u64 *)&thread->running_since_ns = 0;
	if ((was_selected || thread->is_selected) && !cpu->is_left_out)
		*(volatile __u64 *)&thread->report.ran_ns += now_ns - cpu->turn_since_ns;
	if (state & TASK_DEAD) {
		remove_thread(cpu, thread, task);
		return false;
	}

	bool is_timed = thread->is_selected && !cpu->is_left_out;
	bool is_drawn = is_timed && draw(&thread->demand, wait_controls.thread_allowance, now_ns) &&
			draw(&cpu->demand, wait_controls.cpu_allowance, now_ns);
	/* Nothing more may be heard of it for a long time. */
	if (thread->owes_end || (thread->has_news && (is_drawn || !is_timed)))
		send_report(thread, task);
	if (!is_timed)
		return false;

	thread->id++;
	thread->state = wait_state_of(state);
	thread->woken_ns = 0;
	thread->epoch = wait_controls.epoch;
	cpu->unseen[thread->epoch % WAIT_EPOCHS]++;
	thread->since_ns = now_ns;
	return is_drawn && !thread->owes_end;
}

/* Starts the record of a wait. False if the filters leave it out by now. */
VERIFIED_ONCE int start_wait_record(__u64 task, __u64 id, __u64 since_ns)
{
	struct wait_thread *thread = find_thread(task);
	struct record_builder *builder = own_builder();
	if (!thread || !builder || !identify(task, process_id((struct task_struct *)task), true, 0))
		return false;

	builder->used = sizeof(builder->record);
	struct section *section = next_section(builder);
	if (!section)
		return false;

	thread->report.tid = builder->record.tid;
	*(struct wait_start_record *)(section + 1) =
		(struct wait_start_record){ id, thread->report.thread, since_ns, thread->state };
	end_section(builder, section, SECTION_WAIT, sizeof(struct wait_start_record));
	return identify_container(task);
}

static __always_inline void capture_wait(void *context, struct wait_cpu *cpu, __u64 task)
{
	struct wait_thread *thread = find_thread(task);
	struct record_builder *builder = own_builder();

	if (!thread || !builder || !start_wait_record(task, thread->id, thread->since_ns))
		return;
	if (!settings.user_only)
		add_chain(context, builder, SECTION_KERNEL_FRAMES);
	builder->record.user_stack = add_user_stack(context, builder, (struct task_struct *)task);

	cpu->taken++;
	if (!submit(builder)) {
		cpu->ring_full++;
		return;
	}
	thread->captured_id = thread->id;
	cpu->unseen[thread->epoch % WAIT_EPOCHS]--;
	if (builder->record.script_walk)
		script_mark_codes_sent();
}

/* Only the first three arguments are the same in every kernel. */
static __always_inline void time_switch(struct bpf_raw_tracepoint_args *context)
{
	struct wait_cpu *cpu = own_wait_cpu();
	__u64 previous = context->args[1];

	if (!cpu)
		return;

	__u64 now_ns = bpf_ktime_get_ns();
	__u32 interrupted_builder = cpu->builder;

	cpu->builder = settings.first_switch_builder + bpf_get_smp_processor_id();
	if (switch_out(previous, (__u8)context->args[0], now_ns)) {
		__sync_fetch_and_add(&cpu->runs, 1);
		if (wait_controls.cpu_allowance)
			capture_wait(context, cpu, previous);
		__sync_fetch_and_add(&cpu->finished_runs, 1);
		now_ns = bpf_ktime_get_ns();
	}
	cpu->turn_since_ns = now_ns;
	switch_in(context->args[2], now_ns);
	cpu->builder = interrupted_builder;
}

SEC("raw_tp/sched_wakeup")
int on_wakeup(struct bpf_raw_tracepoint_args *context)
{
	struct wait_thread *thread = find_thread(context->args[0]);

	if (thread && thread->since_ns && !thread->woken_ns && thread->state != RECORD_RUNNABLE)
		thread->woken_ns = bpf_ktime_get_ns();
	return 0;
}

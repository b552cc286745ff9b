/*
 * Times every wait of the selected threads, and takes the stack of some. event/wait.h explains
 * the estimate.
 *
 * The scheduler's locks keep a thread's switches and wake-ups apart, so its entry needs no other.
 */
#pragma once

#include "bpf/waits/allowance.h"
#include "bpf/waits/quota.h"

#define REPORT_NS 100000000ULL
#define REPORTS_PER_SECOND 500 /* on a CPU; beyond that, a thread reports once a second */
#define FILTER_CHECK_NS 100000000ULL

static __always_inline bool send_report(struct wait_thread *thread, __u64 task_address)
{
	struct task_struct *task = (struct task_struct *)task_address;
	void *ring = own_sample_ring();
	if (!ring)
		return false;

	__u32 exec_count = BPF_CORE_READ(task, self_exec_id);
	/* The old program's stacks stand for none of the new one's waits. */
	if (exec_count != thread->report.exec_count && thread->has_reported)
		thread->explained_classes = thread->explained_site = 0;
	thread->has_reported = true;
	thread->report.exec_count = exec_count;
	thread->reported_ns = thread->report.time_ns = bpf_ktime_get_ns();
	if (bpf_ringbuf_output(ring, &thread->report, sizeof(thread->report),
			       wake_flag(ring, false)))
		return false;
	thread->has_news = thread->owes_end = false;
	return true;
}

/* For a wait that is about to begin. */
static __always_inline void prepare_wait(struct wait_thread *thread, __u64 task, __u32 state)
{
	thread->id++;
	thread->state = wait_state_of(state);
	thread->woken_ns = 0;
	thread->ran_before_ns = cpu_time_ns(task);
	thread->quota = (struct quota_reading){};
	if (state == TASK_RUNNING)
		quota_start(&thread->quota, (struct task_struct *)task);
}

/* For a wait whose start was not seen, and which therefore no epoch has counted. */
static __always_inline void join_wait(struct wait_thread *thread, __u64 task, __u32 state,
				      __u64 since_ns)
{
	prepare_wait(thread, task, state);
	thread->epoch = wait_controls.epoch - WAIT_EPOCHS;
	thread->since_ns = since_ns;
}

/* For a thread without an entry whose wait ends before the first sweep has come to it. */
VERIFIED_ONCE int join_wait_from_before(__u64 address, __u32 state)
{
	struct task_struct *task = (struct task_struct *)address;
	__u64 start_ns = wait_controls.start_ns;

	if (is_cpu_left_out(task) || !is_wait_candidate(address) ||
	    BPF_CORE_READ(task, start_time) >= start_ns || !passes_changing_filters(address))
		return 0;

	struct wait_thread *thread = add_thread(address, start_ns);
	if (!thread || thread->id)
		return 0;
	thread->is_selected = true;
	join_wait(thread, address, state, start_ns);
	return 0;
}

static __always_inline void add_to_total(struct class_total *total, __u64 blocked_ns,
					 __u64 queued_ns, __u64 throttled_ns)
{
	total->blocked_ns += blocked_ns;
	total->runnable_ns += queued_ns - throttled_ns;
	total->throttled_ns += throttled_ns;
}

/* The wait in progress, were it to end at end_ns. Its site is left 0. */
static __always_inline struct ended_wait wait_until(const struct wait_thread *thread, __u64 task,
						    __u64 since_ns, __u64 end_ns)
{
	__u64 woken_ns = thread->woken_ns;

	if (end_ns < since_ns)
		end_ns = since_ns;
	if (woken_ns < since_ns || woken_ns > end_ns)
		woken_ns = thread->state == RECORD_RUNNABLE ? since_ns : end_ns;
	return (struct ended_wait){
		.id = thread->id,
		.since_ns = since_ns,
		.woken_ns = woken_ns,
		.end_ns = end_ns,
		.state = thread->state,
		.has_waker = thread->waker_id == thread->id,
		.throttled_ns = quota_throttled_ns(&thread->quota, (struct task_struct *)task,
						   end_ns - woken_ns),
	};
}

/* If the thread has run since, its registers no longer tell where it waited. */
static __always_inline void end_wait(struct wait_cpu *cpu, struct wait_thread *thread, __u64 task,
				     __u64 end_ns, bool has_run)
{
	struct ended_wait wait = wait_until(thread, task, thread->since_ns, end_ns);
	__u64 since_ns = wait.since_ns, woken_ns = wait.woken_ns, now_ns = wait.end_ns;

	/* Atomic for its order: either a sweep sees that the wait is over, or we see its mark. */
	bool is_sweepable = now_ns - since_ns >= MIN_SWEPT_WAIT_NS;
	if (is_sweepable || wait_controls.sweeps_all)
		__sync_fetch_and_add(&thread->since_ns, -since_ns);
	else
		thread->since_ns = 0;

	__u64 class = wait_class(thread->state, woken_ns - since_ns);
	bool is_captured = thread->captured_id == thread->id;
	if (!is_captured && wait_controls.epoch - thread->epoch < 2)
		cpu->unseen[thread->epoch % WAIT_EPOCHS]--;
	if (is_captured || *(volatile __u64 *)&thread->swept_id == thread->id) {
		wait.site = has_run ? 0 : wait_site(task);
		thread->report.ended = wait;
		thread->owes_end = true;
		if (is_captured || woken_ns - since_ns >= SURELY_COPIED_NS) {
			thread->explained_classes |= 1U << class;
			thread->explained_site = thread->report.ended.site;
		}
		return;
	}

	barrier_var(class);
	if (class >= WAIT_CLASSES || now_ns - since_ns < settings.min_wait_ns)
		return;
	thread->report.totals[class].count++;
	add_to_total(&thread->report.totals[class], woken_ns - since_ns, now_ns - woken_ns,
		     wait.throttled_ns);
	/* The shortest waits are the most frequent, and the least likely to lack a stand-in. */
	if (class || !thread->has_news)
		thread->report.sites[class] = has_run ? 0 : wait_site(task);
	thread->has_news = true;
	cpu->missed += woken_ns - since_ns >= 2 * MIN_SWEPT_WAIT_NS &&
		       thread->report.sites[class] != thread->report.ended.site;
	if (!(thread->explained_classes >> class & 1) &&
	    (has_run || thread->report.sites[class] != thread->explained_site))
		thread->unexplained_ns[class == PREEMPTED_CLASS ? 1 : 0] += now_ns - since_ns;
}

static __always_inline bool is_report_due(struct wait_cpu *cpu, struct wait_thread *thread,
					  __u64 now_ns)
{
	if (!thread->has_news || now_ns <= thread->reported_ns + REPORT_NS)
		return false;
	return (now_ns > thread->reported_ns + SECOND_NS ||
		draw(&cpu->report_demand, REPORTS_PER_SECOND, now_ns)) &&
	       ring_has_room();
}

VERIFIED_ONCE int switch_in(__u64 task, __u64 now_ns)
{
	if (wait_controls.is_first_sweep && !find_thread(task))
		join_wait_from_before(task, TASK_RUNNING);

	struct wait_thread *thread = find_thread(task);
	struct wait_cpu *cpu = own_wait_cpu();
	if (!thread || !cpu)
		return 0;

	thread->running_since_ns = now_ns;
	if (thread->since_ns)
		end_wait(cpu, thread, task, now_ns, false);
	if (thread->owes_end || is_report_due(cpu, thread, now_ns))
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

/* No later report makes up for the last, and threads often end by the thousand. */
static __always_inline void remove_thread(struct wait_cpu *cpu, struct wait_thread *thread,
					  __u64 task)
{
	thread->report.is_last = true;
	if (thread->id && !send_report(thread, task)) {
		__u64 grave = grave_key(bpf_get_smp_processor_id(), cpu->graves);

		if (!bpf_map_update_elem(&wait_threads, &grave, thread, BPF_NOEXIST)) {
			__sync_fetch_and_add(&cpu->graves, 1);
		} else {
			cpu->taken++;
			cpu->ring_full++;
		}
	}
	bpf_map_delete_elem(&wait_threads, &task);
}

/*
 * At the switch that gives a thread its entry, or ends it without one. As a rule it has waited only
 * for its first turn. If not, it had found no room.
 */
VERIFIED_ONCE int count_life_so_far(__u64 address, __u64 now_ns)
{
	struct task_struct *task = (struct task_struct *)address;
	struct wait_thread *thread = find_thread(address);
	struct wait_cpu *cpu = own_wait_cpu();
	__u64 born_ns = BPF_CORE_READ(task, start_time);

	if (!cpu || born_ns < wait_controls.start_ns ||
	    (filters_can_change() && !passes_changing_filters(address)))
		return 0;
	if (switch_count(task) > 1) {
		cpu->untimed_ns += wait_controls.has_run_out ? untimed_ns(task, now_ns) : 0;
		return 0;
	}

	__u64 waited_ns = cpu->turn_since_ns > born_ns ? cpu->turn_since_ns - born_ns : 0;
	if (waited_ns < settings.min_wait_ns)
		waited_ns = 0;
	if (!thread) {
		cpu->untimed_ns += waited_ns;
		return 0;
	}
	thread->report.first_ns = born_ns;
	thread->report.totals[FIRST_TURN_CLASS].runnable_ns = waited_ns;
	thread->report.totals[FIRST_TURN_CLASS].count = waited_ns != 0;
	thread->has_news = waited_ns != 0;
	return 0;
}

static __always_inline bool wants_stack(struct wait_cpu *cpu, struct wait_thread *thread,
					__u32 state, __u64 now_ns)
{
	__u64 *unexplained_ns = &thread->unexplained_ns[state == TASK_RUNNING ? 1 : 0];
	__u64 luck = luck_of_moment(thread->report.pid, now_ns);
	bool is_drawn = draw_with(&thread->demand, wait_controls.thread_allowance, now_ns, luck) &&
			draw_with(&cpu->demand, wait_controls.cpu_allowance, now_ns, luck >> 32);

	if ((!is_drawn && *unexplained_ns < UNEXPLAINED_NS) || !ring_has_room() ||
	    (!is_drawn && !draw_on_savings(cpu, now_ns)))
		return false;
	*unexplained_ns = 0;
	return true;
}

/*
 * Some kernels hide the switches away from certain tasks, and so the start of the next one's turn.
 * The scheduler's own account then tells when that was.
 */
static __always_inline void date_unseen_turn(struct wait_cpu *cpu, const struct wait_thread *thread,
					     __u64 task, __u64 now_ns)
{
	__u64 turn_ns = cpu_time_ns(task) - (thread ? thread->ran_before_ns : 0);

	if (turn_ns < now_ns - cpu->turn_since_ns)
		cpu->turn_since_ns = now_ns - turn_ns;
}

/* Returns whether to take the stack. */
VERIFIED_ONCE int switch_out(__u64 task, __u64 is_preempted, __u64 now_ns)
{
	struct wait_thread *thread = find_thread(task);
	struct wait_cpu *cpu = own_wait_cpu();
	if (!cpu || (!thread && (cpu->is_left_out || !is_wait_candidate(task))))
		return false;

	if (cpu->turn_task != task)
		date_unseen_turn(cpu, thread, task, now_ns);

	__u32 state = is_preempted ? TASK_RUNNING : task_state((struct task_struct *)task);
	if (!thread) {
		thread = state & TASK_DEAD ? NULL : add_thread(task, now_ns);
		if (thread || state & TASK_DEAD)
			count_life_so_far(task, now_ns);
		else
			cpu->untracked++;
	}
	if (!thread)
		return false;

	/* The switch to it was not seen, or a sweep took it for waiting just as it began to run. */
	if (thread->since_ns)
		end_wait(cpu, thread, task, cpu->turn_since_ns, true);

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
	bool is_drawn = is_timed && wants_stack(cpu, thread, state, now_ns);
	/* Nothing more may be heard of it for a long time. */
	if (thread->owes_end || (thread->has_news && (is_drawn || !is_timed)))
		send_report(thread, task);
	if (!is_timed)
		return false;

	prepare_wait(thread, task, state);
	is_drawn &= !thread->owes_end;
	/* Now, since its waker may come before its stack has been taken. */
	if (is_drawn)
		thread->drawn_id = thread->id;
	thread->epoch = wait_controls.epoch;
	cpu->unseen[thread->epoch % WAIT_EPOCHS]++;
	thread->since_ns = now_ns;
	return is_drawn;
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

	struct wait_start_record *wait = (void *)(section + 1);

	thread->report.tid = builder->record.tid;
	wait->id = id;
	wait->thread = thread->report.thread;
	wait->since_ns = since_ns;
	wait->state = thread->state;
	wait->is_throttled = thread->state == RECORD_RUNNABLE && thread->quota.is_throttled;
	wait->site = wait_site(task);
	wait->futex = thread->state == RECORD_SLEEP ? awaited_futex((struct task_struct *)task) : 0;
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
	cpu->turn_task = context->args[2];
	cpu->turn_since_ns = now_ns;
	switch_in(context->args[2], now_ns);
	cpu->builder = interrupted_builder;
}

/* Its state is gone by now, but the load average still knows an uninterruptible wait. */
static __always_inline void join_woken_wait(__u64 address)
{
	struct task_struct *task = (struct task_struct *)address;
	struct wait_cpu *cpu = own_wait_cpu();
	if (!cpu || is_on_cpu(task))
		return;

	__u32 interrupted_builder = cpu->builder;

	/* Both run with interrupts off, so no switch is using it. */
	cpu->builder = settings.first_switch_builder + bpf_get_smp_processor_id();
	join_wait_from_before(address,
			      BPF_CORE_READ_BITFIELD_PROBED(task, sched_contributes_to_load)
				      ? TASK_UNINTERRUPTIBLE
				      : TASK_INTERRUPTIBLE);
	cpu->builder = interrupted_builder;
}

SEC("raw_tp/sched_wakeup")
int on_wakeup(struct bpf_raw_tracepoint_args *context)
{
	if (wait_controls.is_first_sweep && wait_controls.is_timing &&
	    !find_thread(context->args[0]))
		join_woken_wait(context->args[0]);

	struct wait_thread *thread = find_thread(context->args[0]);

	if (!thread || !thread->since_ns || thread->woken_ns || thread->state == RECORD_RUNNABLE)
		return 0;
	quota_start(&thread->quota, (struct task_struct *)context->args[0]);
	thread->woken_ns = bpf_ktime_get_ns();
	return 0;
}

/*
 * Goes through all threads, and describes those that wait without a stack. It writes to its reader
 * and not to a ring, so any number of them fit. Each record follows its size.
 */
#pragma once

#include "bpf/waits/timing.h"

/* From this age a wait is taken whatever the allowance. */
#define OVERDUE_WAIT_NS SECOND_NS
#define YOUNG_WAIT_NS 50000000ULL

/* Not static: clang would split them into fields, and the kernel refuse the object's BTF. */
struct demand young_demand = {}, old_demand = {};
/* Counts the waits that were left to a later sweep. */
__u64 sweep_leftovers = 0;

static __always_inline bool is_last_sweep(void)
{
	return wait_controls.sweeps_all && !wait_controls.is_first_sweep;
}

/* Starts to time a thread that was waiting before we began, or before the filters took it in. */
VERIFIED_ONCE int adopt(__u64 address, __u64 now_ns)
{
	struct task_struct *task = (struct task_struct *)address;
	struct wait_cpu *cpu = own_wait_cpu();

	if (!cpu || is_cpu_left_out(task) || !is_wait_candidate(address) ||
	    BPF_CORE_READ(task, flags) & PF_EXITING || !passes_changing_filters(address))
		return false;

	__u64 switches = switch_count(task);
	bool awaits_first_turn = !switches && !is_on_cpu(task);
	bool had_entry = find_thread(address);
	if (!switches && !awaits_first_turn && !wait_controls.sweeps_all)
		return false; /* its first switch will count its first wait */

	__u64 since_ns = wait_controls.is_first_sweep || (awaits_first_turn && !had_entry)
				 ? wait_controls.start_ns
				 : now_ns;
	if (since_ns < BPF_CORE_READ(task, start_time))
		since_ns = BPF_CORE_READ(task, start_time);

	struct wait_thread *thread = add_thread(address, since_ns);
	if (!had_entry && wait_controls.has_run_out && (thread || is_last_sweep()))
		cpu->untimed_ns += untimed_ns(task, thread ? since_ns : now_ns);
	if (!thread) {
		/* A wait that began later was counted at its switch. */
		cpu->untracked += wait_controls.is_first_sweep;
		return false;
	}

	/* If it has come to its end meanwhile, nothing else would remove the entry. */
	__u32 state = task_state(task);
	if (state & TASK_DEAD) {
		bpf_map_delete_elem(&wait_threads, &address);
		return false;
	}
	thread->is_selected = true;
	/* With an id, its wait from before the run has been joined, and may just have ended. */
	if ((wait_controls.is_first_sweep && thread->id) || is_on_cpu(task) || thread->since_ns ||
	    switches != switch_count(task))
		return false;
	join_wait(thread, address, state, since_ns);
	return true;
}

VERIFIED_ONCE int add_sleeper(__u64 address)
{
	struct task_struct *task = (struct task_struct *)address;
	struct mm_struct *mm = BPF_CORE_READ(task, mm);
	struct record_builder *builder = own_builder();
	struct section *section = builder ? next_section(builder) : NULL;
	if (!section)
		return 0;

	struct sleeper_record *sleeper = (void *)(section + 1);
	sleeper->switch_count = switch_count(task);
	sleeper->thread_pointer = thread_pointer(task);
	sleeper->start_stack = BPF_CORE_READ(mm, start_stack);
	sleeper->signal_stack = BPF_CORE_READ(task, sas_ss_sp);
	sleeper->signal_stack_bytes = BPF_CORE_READ(task, sas_ss_size);
	sleeper->start_code = BPF_CORE_READ(mm, start_code);
	sleeper->end_code = BPF_CORE_READ(mm, end_code);
	sleeper->start_data = BPF_CORE_READ(mm, start_data);
	sleeper->end_data = BPF_CORE_READ(mm, end_data);
	sleeper->exe_bytes = BPF_CORE_READ(mm, exe_file, f_inode, i_size);
	sleeper->is_only_thread = BPF_CORE_READ(task, signal, live.counter) == 1;
	sleeper->has_go_handler = has_go_handler(task);
	end_section(builder, section, SECTION_SLEEPER, sizeof(*sleeper));
	builder->record.cpu = last_cpu(task);
	return 0;
}

/* If the reader's buffer is full, the kernel runs the program on this thread again. */
static __always_inline bool write_record(struct seq_file *reader, struct record_builder *builder)
{
	__u64 size = builder->used;

	barrier_var(size);
	return size <= settings.record_capacity + RECORD_SLACK_BYTES &&
	       !bpf_seq_write(reader, &builder->used, sizeof(builder->used)) &&
	       !bpf_seq_write(reader, &builder->record, size);
}

/* The class of the wait in progress, were it to end now. */
static __always_inline __u32 class_so_far(const struct wait_thread *thread, __u64 since_ns,
					  __u64 now_ns)
{
	return wait_class(thread->state, (thread->woken_ns ?: now_ns) - since_ns);
}

/* It may run before its stack is copied, and is of a kind that has a stand-in. */
static __always_inline bool is_routine(const struct wait_thread *thread, __u64 since_ns,
				       __u64 now_ns)
{
	return now_ns < since_ns + OVERDUE_WAIT_NS &&
	       (thread->woken_ns || thread->state == RECORD_RUNNABLE) &&
	       thread->explained_classes >> class_so_far(thread, since_ns, now_ns) & 1;
}

static __always_inline bool has_stack(const volatile struct wait_thread *thread)
{
	return thread->captured_id == thread->id || thread->swept_id == thread->id;
}

/* For how long it has run since its wait began: 0, unless the switch to it was not seen. */
static __always_inline __u64 unseen_turn_ns(const volatile struct wait_thread *thread, __u64 task)
{
	if (!is_last_sweep() && !is_on_cpu((struct task_struct *)task))
		return 0;

	/* Read first, so that a wait that begins meanwhile has a later figure. */
	__u64 ran_ns = cpu_time_ns(task);
	if (!thread->since_ns)
		return 0;

	__u64 ran_before_ns = thread->ran_before_ns;
	return ran_ns > ran_before_ns ? ran_ns - ran_before_ns : 0;
}

/* Enters the wait in progress in a copy of the thread's report, as if it ended at end_ns. */
static __always_inline void add_wait_so_far(struct wait_report_record *report,
					    const struct wait_thread *thread, __u64 task,
					    __u64 since_ns, __u64 end_ns)
{
	struct ended_wait wait = wait_until(thread, task, since_ns, end_ns);
	__u64 class = wait_class(wait.state, wait.woken_ns - since_ns);

	barrier_var(class);
	if (has_stack(thread))
		report->ended = wait;
	else if (class < WAIT_CLASSES && wait.end_ns - since_ns >= settings.min_wait_ns)
		add_to_total(&report->totals[class], wait.woken_ns - since_ns,
			     wait.end_ns - wait.woken_ns, wait.throttled_ns);
}

/* It counts the wait in progress too, up to turn_ns ago, unless open_since_ns is 0. */
static __always_inline bool write_report(struct seq_file *reader, struct record_builder *builder,
					 struct wait_thread *thread, __u64 task,
					 __u64 open_since_ns, __u64 turn_ns, __u64 now_ns)
{
	struct wait_report_record *report = record_at(builder, 0);
	bool owes_end = thread->owes_end;
	if (!report)
		return false;

	bpf_probe_read_kernel(report, sizeof(*report), &thread->report);
	report->time_ns = now_ns;
	/* The thread may be running, and so be ahead of this report's time. */
	if (!owes_end || report->ended.end_ns > now_ns)
		report->ended.id = 0;
	if (open_since_ns && thread->since_ns == open_since_ns) {
		add_wait_so_far(report, thread, task, open_since_ns, now_ns - turn_ns);
		report->ran_ns += turn_ns;
	} else {
		report->still_since_ns = thread->since_ns;
	}
	/* Read after the copy, since a switch clears it before it adds the turn. */
	__u64 running_since_ns = *(volatile __u64 *)&thread->running_since_ns;
	if (running_since_ns && running_since_ns < now_ns && thread->is_selected)
		report->ran_ns += now_ns - running_since_ns;
	builder->used = sizeof(*report);
	return !report->is_last && write_record(reader, builder);
}

static __always_inline bool is_worth_sweeping(const struct wait_thread *thread, __u64 task,
					      __u64 since_ns, __u64 now_ns)
{
	__u64 young_ns = settings.min_wait_ns ? settings.min_wait_ns / 4 : YOUNG_WAIT_NS;

	if (wait_controls.sweeps_all || now_ns >= since_ns + OVERDUE_WAIT_NS)
		return true;
	if (now_ns >= since_ns + MIN_SWEPT_WAIT_NS && now_ns >= since_ns + young_ns) {
		if (draw(&old_demand, wait_controls.sweep_allowance, now_ns))
			return true;
		sweep_leftovers++;
		return false;
	}
	/* The copy may well come too late, and a stand-in from the same place will do. */
	if (!settings.min_wait_ns && now_ns >= since_ns + MIN_SWEPT_WAIT_NS &&
	    thread->report.ended.site != (__u32)wait_site(task) &&
	    draw(&young_demand, wait_controls.sweep_allowance / 4, now_ns))
		return true;
	/* Once its epoch has been judged, nothing else would bring a sweep for it. */
	if (wait_controls.epoch - thread->epoch >= 2)
		sweep_leftovers++;
	return false;
}

static __always_inline void add_task_chain(struct record_builder *builder, struct task_struct *task)
{
	struct section *section = next_section(builder);
	if (!section)
		return;

	long size = bpf_get_task_stack(task, section + 1, settings.chain_bytes, 0);
	if (size > 0)
		end_section(builder, section, SECTION_KERNEL_FRAMES, size);
}

SEC("iter/task")
int sweep(struct bpf_iter__task *context)
{
	struct seq_file *reader = context->meta->seq;
	struct task_struct *task = context->task;
	struct wait_cpu *cpu = own_wait_cpu();
	if (!task || !cpu)
		return 0;

	cpu->builder = settings.sweep_builder;
	struct record_builder *builder = own_builder();
	if (!builder)
		return 0;

	/* By way of the map the pointer becomes a number, which global functions can take. */
	*(volatile __u64 *)&builder->address = (__u64)task;
	__u64 address = *(volatile __u64 *)&builder->address;
	struct wait_thread *thread = find_thread(address);
	__u64 turn_ns = thread ? unseen_turn_ns(thread, address) : 0;
	if (thread && thread->since_ns && !thread->owes_end && !turn_ns && has_stack(thread))
		return 0;

	__u64 now_ns = bpf_ktime_get_ns();
	bool is_adopted = (!thread || !thread->is_selected) && adopt(address, now_ns);
	thread = find_thread(address);
	if (!thread)
		return 0;

	volatile struct wait_thread *live = thread;
	__u64 id = live->id, since_ns = live->since_ns, earlier_mark = live->swept_id;
	/* The switch that began the wait may still be taking its stack. */
	bool is_stackless = since_ns && !is_on_cpu((struct task_struct *)address) &&
			    live->captured_id != id && earlier_mark != id;
	bool has_stand_in = is_stackless && !is_adopted && is_routine(thread, since_ns, now_ns);
	bool is_over = turn_ns && since_ns + turn_ns <= now_ns;
	/* What is added to the totals could be counted again at the thread's next switch. */
	bool is_ended = is_last_sweep() ? is_over || has_stand_in : is_over && has_stack(thread);
	bool is_wanted = is_stackless && !has_stand_in && !is_ended &&
			 (is_adopted || is_worth_sweeping(thread, address, since_ns, now_ns));
	__u64 open_since_ns = is_ended ? since_ns : 0;

	if ((thread->owes_end || open_since_ns ||
	     (thread->has_news && (is_wanted || wait_controls.sweeps_all))) &&
	    !write_report(reader, builder, thread, address, open_since_ns, is_over ? turn_ns : 0,
			  now_ns))
		return 0;
	if (!is_wanted || !start_wait_record(address, id, since_ns))
		return 0;
	add_sleeper(address);
	if (!settings.user_only)
		add_task_chain(builder, task);
	builder->record.user_stack = add_user_registers(address);
	builder->record.time_ns = bpf_ktime_get_ns();

	/* Atomic for its order: see end_wait(). */
	__sync_fetch_and_add(&thread->swept_id, id - earlier_mark);
	if (live->since_ns != since_ns || live->id != id)
		return 0;
	if (!write_record(reader, builder))
		live->swept_id = earlier_mark;
	return 0;
}

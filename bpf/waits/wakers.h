/*
 * Takes the stack of whoever ends a wait that has a stack itself.
 *
 * sched_waking runs in the waker with interrupts off, as a switch does, and never within one. So
 * the two share their scratch memory.
 */
#pragma once

#include "bpf/waits/timing.h"

static __always_inline bool wants_waker(const struct wait_thread *thread)
{
	__u64 id = thread->id, since_ns = thread->since_ns;

	return (thread->drawn_id == id || thread->swept_id == id) && since_ns &&
	       thread->waker_id != id && thread->state != RECORD_RUNNABLE &&
	       bpf_ktime_get_ns() - since_ns >= settings.min_wait_ns;
}

/* Starts the record. False if the filters leave the waker out: it then has only its name. */
VERIFIED_ONCE int identify_waker(__u64 address)
{
	struct task_struct *task = (struct task_struct *)address;
	struct record_builder *builder = own_builder();
	struct wait_cpu *cpu = own_wait_cpu();
	__u32 pid = process_id(task);

	if (!builder || !cpu)
		return false;
	if (pid && pid != settings.own_pid && !cpu->is_left_out &&
	    identify(address, pid, true, 0) &&
	    (!settings.by_container || is_in_wanted_container(address)))
		return true;

	builder->is_urgent = false;
	builder->record =
		(struct sample_record){ .cpu = bpf_get_smp_processor_id(), .in_kernel = true };
	BPF_CORE_READ_STR_INTO(&builder->record.thread_comm, task, comm);
	return false;
}

/* sp is an address on the stack in use. Only the names of the kernel's frames can tell for sure. */
VERIFIED_ONCE int waker_context(__u64 address, __u64 sp)
{
	struct task_struct *task = (struct task_struct *)address;
	struct user_registers *registers = BPF_CORE_READ(task, stack) + registers_offset;

	if (!BPF_CORE_READ(task, pid))
		return RECORD_WAKER_INTERRUPT;
	return is_on_other_stack(task, sp) || (!(BPF_CORE_READ(task, flags) & PF_KTHREAD) &&
					       may_handle_interrupt_on_own_stack(registers))
		       ? RECORD_WAKER_UNCLEAR
		       : RECORD_WAKER_THREAD;
}

static __always_inline void add_waker_section(void *context, struct record_builder *builder,
					      const struct wait_thread *thread, __u64 id)
{
	struct section *section = next_section(builder);
	if (!section)
		return;

	/* By way of the map the pointer becomes a number, which global functions can take. */
	*(volatile __u64 *)&builder->address = (__u64)context;
	__u32 kind = waker_context(bpf_get_current_task(), *(volatile __u64 *)&builder->address);

	*(struct wake_up_record *)(section + 1) =
		(struct wake_up_record){ id, thread->report.thread, kind, settings.user_only };
	end_section(builder, section, SECTION_WAKE_UP, sizeof(struct wake_up_record));
}

static __always_inline void capture_waker(void *context, struct wait_cpu *cpu,
					  struct wait_thread *thread)
{
	struct record_builder *builder = own_builder();
	__u64 task = bpf_get_current_task(), id = thread->id;
	if (!builder)
		return;

	bool is_shown = identify_waker(task);

	/* Under --user-only too, since the chain tells an interrupt from the thread. */
	builder->used = sizeof(builder->record);
	builder->open_end = 0;
	add_chain(context, builder, SECTION_KERNEL_FRAMES);
	add_waker_section(context, builder, thread, id);
	if (is_shown && identify_container(task)) {
		/* One call may wake thousands, and each of them should at least get its name. */
		builder->record.capped = !BY_FRAME_POINTERS && !ring_has_room();
		builder->record.user_stack =
			builder->record.capped
				? add_user_registers(task)
				: add_user_stack(context, builder, (struct task_struct *)task);
	}

	cpu->taken++;
	if (!submit(builder)) {
		cpu->ring_full++;
		return;
	}
	thread->waker_id = id;
	if (builder->record.script_walk)
		script_mark_codes_sent();
}

static __always_inline void take_waker(struct bpf_raw_tracepoint_args *context)
{
	struct wait_thread *thread = find_thread(context->args[0]);
	struct wait_cpu *cpu = own_wait_cpu();

	if (!thread || !cpu)
		return;

	__u32 interrupted_builder = cpu->builder;

	cpu->builder = settings.first_switch_builder + bpf_get_smp_processor_id();
	__sync_fetch_and_add(&cpu->runs, 1);
	if (wait_controls.cpu_allowance)
		capture_waker(context, cpu, thread);
	__sync_fetch_and_add(&cpu->finished_runs, 1);
	cpu->builder = interrupted_builder;
}

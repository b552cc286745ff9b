/* Takes a sample: filters, builds its record, and accounts for it. */
#pragma once

#include "bpf/container.h"
#include "bpf/go_stack.h"
#include "bpf/lifecycle.h"
#include "bpf/samplers/deep_stack.h"
#include "bpf/samplers/fp_counts.h"

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct cpu_counters);
} counters SEC(".maps");

/* Not a setting: the verifier spends time even on code that it finds to be dead. */
#ifndef BY_FRAME_POINTERS
#define BY_FRAME_POINTERS false
#endif

#ifndef WALKS_SCRIPTS
static __always_inline bool find_script_thread(struct record_builder *builder,
					       const struct user_registers *registers)
{
	return false;
}

static __always_inline void script_add_frames(void)
{
}

static __always_inline void script_mark_codes_sent(void)
{
}
#endif

static __always_inline void add_chain(void *context, struct record_builder *builder,
				      enum section_type type)
{
	struct section *section = next_section(builder);
	if (!section)
		return;

	long size = bpf_get_stack(context, section + 1, settings.chain_bytes,
				  type == SECTION_USER_FRAMES ? BPF_F_USER_STACK : 0);
	if (size > 0)
		end_section(builder, section, type, size);
}

static __always_inline void add_link(struct record_builder *builder, struct link_registers link)
{
	struct section *section = next_section(builder);
	if (!section)
		return;

	*(struct link_registers *)(section + 1) = link;
	end_section(builder, section, SECTION_LINK, sizeof(link));
}

/* All that can be had of a thread that is not the current one. Returns a record_user_stack. */
VERIFIED_ONCE int add_user_registers(__u64 task_address)
{
	struct task_struct *task = (struct task_struct *)task_address;
	struct record_builder *builder = own_builder();
	__u32 flags = BPF_CORE_READ(task, flags);

	if (!builder || settings.kernel_only || !builder->record.pid || flags & PF_KTHREAD)
		return RECORD_STACK_NONE;
	if (!BPF_CORE_READ(task, mm))
		return flags & PF_EXITING ? RECORD_STACK_IN_EXIT : RECORD_STACK_NONE;
	if (BPF_CORE_READ_BITFIELD_PROBED(task, in_execve))
		return RECORD_STACK_IN_EXEC;

	/* The kernel's workers within a process, such as io_uring's, have never had a user pc. */
	struct section *section = next_section(builder);
	if (!section)
		return RECORD_STACK_NONE;
	struct user_registers *registers = (void *)(section + 1);
	if (read_user_registers(task, registers) < 0 || !registers->pc)
		return RECORD_STACK_NONE;

	/* All else is as it was then, and some compilers describe no epilogue in their CFI. */
	if (settings.probe_kind == PROBE_HEAP)
		registers->pc = builder->allocator_pc;
	builder->record.is_32_bit = is_32_bit(registers);
	discover(builder->record.pid, (__u64)task);
	/* Its command line must be read while it lives. */
	if (announce_code_in_use(builder->record.pid, (__u64)task) && settings.wants_services)
		builder->is_urgent = true;

	if (builder->record.is_32_bit && !CAN_UNWIND_32_BIT) {
		*(__u64 *)(section + 1) = registers->pc;
		end_section(builder, section, SECTION_USER_FRAMES, sizeof(registers->pc));
		return RECORD_STACK_WALKED;
	}
	end_section(builder, section, SECTION_REGISTERS, sizeof(*registers));
	return RECORD_STACK_COPIED;
}

static __always_inline enum record_user_stack
add_user_stack(void *context, struct record_builder *builder, struct task_struct *task)
{
	struct section *section = next_section(builder);
	if (!section)
		return RECORD_STACK_NONE;

	enum record_user_stack found = add_user_registers((__u64)task);
	if (found != RECORD_STACK_COPIED)
		return found;

	const struct user_registers *registers = (void *)(section + 1);

	builder->record.code_pages = BPF_CORE_READ(task, mm, exec_vm);
	if (settings.may_read_user_memory)
		bpf_probe_read_user(&builder->record.code_word, sizeof(__u64),
				    (void *)(registers->pc & ~7ULL));
	if (BY_FRAME_POINTERS) {
		struct link_registers link = { registers->pc, LINK_REGISTER(registers) };

		/* The chain takes the registers' place. */
		builder->used -= sizeof(*section) + sizeof(*registers);
		add_chain(context, builder, SECTION_USER_FRAMES);
		if (HAS_LINK_REGISTER)
			add_link(builder, link);
		return RECORD_STACK_WALKED;
	}
	builder->skipped_bytes = builder->rest.end = 0;

	void *ring = own_sample_ring();
	builder->is_short_of_room = ring && is_short_of_room(ring);

	bool may_have_script = find_script_thread(builder, registers);
	add_stacks(builder, registers->sp, registers->fp, GO_G_REGISTER(registers));
	add_deep_stack(builder);
	if (may_have_script)
		script_add_frames();
	return RECORD_STACK_COPIED;
}

static __always_inline bool is_on_other_stack(struct task_struct *task, __u64 sp)
{
	/* On 5.10's arm64, an idle task's frames start at the very top, over the registers. */
	__u64 stack_bytes = (registers_offset | 4095) + 1;

	return sp - (__u64)BPF_CORE_READ(task, stack) > stack_bytes;
}

/*
 * An idle CPU handles interrupts as the idle task, on a stack of their own. That is real work,
 * and on a host that is busy with its network it can be most of it.
 */
static __always_inline bool is_wanted_idle_task(struct task_struct *task, __u64 sp)
{
	if (settings.by_pid || BPF_CORE_READ(task, pid) != 0)
		return false;
	return settings.include_idle || (is_on_other_stack(task, sp) && own_pid_level == 0);
}

/* Starts the record. False if the filters leave the sample out. */
VERIFIED_ONCE int identify(__u64 task_address, __u32 pid, __u32 in_kernel, __u64 sp)
{
	struct task_struct *task = (struct task_struct *)task_address;
	struct task_struct *leader = BPF_CORE_READ(task, group_leader);
	struct record_builder *builder = own_builder();

	if (!builder || (settings.kernel_only && !in_kernel))
		return false;
	if (!is_candidate(pid) && !is_wanted_idle_task(task, sp))
		return false;

	__u32 tid = visible_id(task) ?: pid;
	if ((settings.by_thread && !has_thread_role(tid, THREAD_CHOSEN)) ||
	    !is_selected((__u64)task))
		return false;

	struct sample_record *record = &builder->record;

	*record = (struct sample_record){ .start_time_ns = BPF_CORE_READ(leader, start_time),
					  .pid = pid,
					  .tid = tid,
					  .cpu = bpf_get_smp_processor_id(),
					  .exec_count = BPF_CORE_READ(task, self_exec_id),
					  .in_kernel = in_kernel };
	if (settings.wants_services)
		record->cgroup_id = BPF_CORE_READ(leader, cgroups, dfl_cgrp, kn, id);
	BPF_CORE_READ_STR_INTO(&record->comm, leader, comm);
	BPF_CORE_READ_STR_INTO(&record->thread_comm, task, comm);
	return true;
}

static __always_inline bool submit(struct record_builder *builder)
{
	void *ring = own_sample_ring();
	if (!ring)
		return false;

	__u64 flag = wake_flag(ring, builder->is_urgent);
	builder->record.time_ns = bpf_ktime_get_ns();

	__u64 size = builder->used;
	barrier_var(size);
	if (size > settings.record_capacity + RECORD_SLACK_BYTES)
		return false;
	return bpf_ringbuf_output(ring, &builder->record, size, flag) == 0;
}

static __always_inline bool count_or_submit(struct record_builder *builder)
{
	__u64 batch = batch_number;

	set_stack_key(builder, batch);
	if (count_repeat(&builder->record.key, batch))
		return true;
	if (!submit(builder))
		return false;
	expect_repeats(&builder->record.key, batch);
	return true;
}

/* All that follows the kernel's frames. */
static __always_inline void finish_sample(void *context, struct record_builder *builder,
					  struct cpu_counters *counts)
{
	struct task_struct *task = current_task();

	if (!identify_container((__u64)task))
		return;
	builder->record.user_stack = add_user_stack(context, builder, task);
	if (settings.user_only && builder->record.user_stack == RECORD_STACK_NONE)
		return;

	counts->taken++;
	if (!(BY_FRAME_POINTERS && settings.counts_repeats ? count_or_submit(builder)
							   : submit(builder)))
		counts->ring_full++;
	else if (builder->record.script_walk)
		script_mark_codes_sent();
}

static __always_inline void take_sample(struct bpf_perf_event_data *context,
					struct cpu_counters *counts)
{
	struct task_struct *task = current_task();
	struct record_builder *builder = own_builder();
	bool in_kernel = (__s64)context->regs.pc < 0;
	__u32 pid = process_id(task);

	counts->task_runs += pid != 0;
	if (!builder || !identify((__u64)task, pid, in_kernel, context->regs.sp))
		return;
	if (settings.by_container && !is_in_wanted_container((__u64)task))
		return;

	/* The chain comes first: unless its place is a constant, Linux 7.3 verifies all twice. */
	builder->used = sizeof(builder->record);
	builder->open_end = 0;
	if (in_kernel && !settings.user_only)
		add_chain(context, builder, SECTION_KERNEL_FRAMES);
	finish_sample(context, builder, counts);
}

/* Facts about the running kernel that BTF does not give, learnt from a system call of our own. */
#pragma once

#include "bpf/arch.h"

#define MIN_KERNEL_STACK_BYTES 8192
#define KERNEL_STACK_SIZES 5
#define MAX_REGISTERS_DEPTH 512

/* From task->stack to the saved user registers. Linux 5.10 has no bpf_task_pt_regs(). */
__u64 registers_offset = 0;
__u64 own_pid_namespace = 0;
__u64 own_pid_level = 0;

static __always_inline struct upid *upid_at(struct pid *pid, __u64 level)
{
	return (void *)pid + bpf_core_field_offset(pid->numbers) +
	       level * bpf_core_type_size(struct upid);
}

VERIFIED_ONCE int holds_marked_registers(__u64 address, __u64 mark)
{
	struct user_registers registers;

	return bpf_probe_read_kernel(&registers, sizeof(registers), (void *)address) == 0 &&
	       SYSCALL_ARGUMENT_4(&registers) == mark && SYSCALL_ARGUMENT_5(&registers) == ~mark;
}

/* Never attached. The loader runs it from bpf(), with a mark in two unused arguments. */
SEC("raw_tp")
int calibrate(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *task = current_task();
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	__u64 stack = (__u64)BPF_CORE_READ(task, stack);
	__u64 mark = context->args[0];

	own_pid_level = BPF_CORE_READ(pid, level);
	struct upid *own = upid_at(pid, own_pid_level);
	own_pid_namespace = (__u64)BPF_CORE_READ(own, ns);

	for (int doublings = 0; doublings < KERNEL_STACK_SIZES; doublings++) {
		for (int depth = 160; depth <= MAX_REGISTERS_DEPTH; depth += 8) {
			__u64 offset = (MIN_KERNEL_STACK_BYTES << doublings) - depth;

			if (holds_marked_registers(stack + offset, mark)) {
				registers_offset = offset;
				return 0;
			}
		}
	}
	return 0;
}

static __always_inline long read_user_registers(struct task_struct *task,
						struct user_registers *registers)
{
	return bpf_probe_read_kernel(registers, sizeof(*registers),
				     BPF_CORE_READ(task, stack) + registers_offset);
}

VERIFIED_ONCE int id_in_own_namespace(__u64 task_address)
{
	struct task_struct *task = (struct task_struct *)task_address;
	struct pid *pid = BPF_CORE_READ(task, thread_pid);

	if (!pid || BPF_CORE_READ(pid, level) < own_pid_level)
		return 0;

	struct upid *upid = upid_at(pid, own_pid_level);
	return (__u64)BPF_CORE_READ(upid, ns) == own_pid_namespace ? BPF_CORE_READ(upid, nr) : 0;
}

/* The number that our PID namespace has for a thread, or 0 if it cannot see it. */
static __always_inline __u32 visible_id(struct task_struct *task)
{
	/* Unlike thread_pid, this is still there in a task's last moments. */
	return own_pid_level == 0 ? BPF_CORE_READ(task, pid) : id_in_own_namespace((__u64)task);
}

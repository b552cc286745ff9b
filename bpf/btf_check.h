/*
 * Tests a BTF file against the running kernel: reads fields of the loader's own task at the offsets
 * that the file gives, and compares them with what is known by other means.
 */
#pragma once

#include "bpf/arch.h"

static __always_inline bool has_own_name(struct task_struct *task)
{
	__u64 known[2] = { 0 }, found[2] = { 0 };

	bpf_get_current_comm(known, sizeof(known));
	BPF_CORE_READ_STR_INTO(&found, task, comm);
	return known[0] == found[0] && known[1] == found[1];
}

/*
 * Never attached. The loader passes the start of its stack and its thread pointer, which is at the
 * very end of the task and so moves with nearly every change to it. Returns 1 if all agree.
 */
SEC("raw_tp")
int btf_check(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *task = current_task();
	__u64 start_stack = context->args[0], own_thread_pointer = context->args[1];
	__u64 ids = bpf_get_current_pid_tgid();
	__u32 tid = ids, pid = ids >> 32;

	return (__u32)BPF_CORE_READ(task, pid) == tid && (__u32)BPF_CORE_READ(task, tgid) == pid &&
	       (__u32)BPF_CORE_READ(task, group_leader, pid) == pid && has_own_name(task) &&
	       BPF_CORE_READ(task, mm, start_stack) == start_stack &&
	       thread_pointer(task) == own_thread_pointer;
}

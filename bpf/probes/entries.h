/*
 * The programs that calls run; a recording loads one. As in bpf/samplers/entries.h, they call no
 * function, and pass on to a sampler.
 */
#pragma once

#include "bpf/probes/sample.h"
#include "bpf/samplers/entries.h"

struct samplers probe_samplers SEC(".maps");

static __always_inline int enter_call(void *context)
{
	__u32 index = bpf_get_smp_processor_id(), weight = 0;
	struct cpu_counters *counts = bpf_map_lookup_elem(&counters, &index);
	struct probe_cpu *cpu = own_probe_cpu();

	if (!recording || !counts || !cpu || cpu->is_left_out)
		return 0;

	__u64 verdict = cpu->verdict - verdict_key();
	if (verdict == 1)
		weight = draw_call();
	if (verdict <= 1 && !weight)
		return 0;
	if (!claim_builder(cpu)) {
		__sync_fetch_and_add(&cpu->missed, weight ?: 1);
		return 0;
	}
	cpu->weight = weight;
	__sync_fetch_and_add(&counts->runs, 1);
	if (recording)
		run_sampler(context, &probe_samplers);
	end_call(cpu, counts);
	return 0;
}

/* Such a call has its number from another table. */
static __always_inline bool is_32_bit_call(void)
{
	struct task_struct *task = current_task();

#if defined(__TARGET_ARCH_x86)
	/* A 64-bit program can make one too. */
	return BPF_CORE_READ(task, thread_info.status) & TS_COMPAT;
#else
	return BPF_CORE_READ(task, thread_info.flags) >> TIF_32BIT & 1;
#endif
}

SEC("raw_tp")
int on_tracepoint(struct bpf_raw_tracepoint_args *context)
{
	return enter_call(context);
}

SEC("raw_tp")
int on_any_syscall(struct bpf_raw_tracepoint_args *context)
{
	if ((__u32)context->args[1] != settings.syscall_number || is_32_bit_call())
		return 0;
	return enter_call(context);
}

/* For uprobes too, and for a system call at its own function. */
SEC("kprobe")
int on_breakpoint(struct user_registers *context)
{
	if (settings.probe_kind == PROBE_SYSCALL && is_32_bit_call())
		return 0;
	return enter_call(context);
}

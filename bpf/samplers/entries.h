/*
 * The programs that the events run. Each only passes on to a sampler (bpf/samplers/programs.h), so
 * that a runtime's walk is verified only on a host that has that runtime. They call no function:
 * before Linux 6.0, a program on arm64 may have either calls or tail calls.
 */
#pragma once

#include "bpf/waits/wakers.h"

/* By the runtime's number. Any sampler can take a native process, and 0 has the one that does. */
struct samplers {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, MAX_SAMPLERS);
	__type(key, __u32);
	__type(value, __u32);
};

struct samplers cpu_samplers SEC(".maps");
struct samplers switch_samplers SEC(".maps");
struct samplers waker_samplers SEC(".maps");

/* While an event is on trial, runs are only counted. */
volatile bool recording = false;
/* Until the samplers of two runtimes are loaded, that of 0 is right for every process. */
volatile bool has_several_samplers = false;

/* Returns only if there is none yet. */
static __always_inline void run_sampler(void *context, void *samplers)
{
	__u64 start_code;
	__u64 shape = has_several_samplers ? current_program_shape(&start_code) : 0;
	const struct script_file *file = NULL;

	if (shape)
		file = script_known_file(shape, *script_variant_turn() % SCRIPT_VARIANTS)
			       ?: script_known_file(shape, 0);
	if (file)
		bpf_tail_call(context, samplers, file->sampler);
	/* In this form the kernel makes a direct jump of it. */
	bpf_tail_call_static(context, samplers, 0);
}

SEC("perf_event")
int on_sample(struct bpf_perf_event_data *context)
{
	__u32 cpu = bpf_get_smp_processor_id();
	struct cpu_counters *counts = bpf_map_lookup_elem(&counters, &cpu);
	if (!counts)
		return 0;

	/* Atomic for its order: user space tells from these two that a run is under way. */
	__sync_fetch_and_add(&counts->runs, 1);
	if (recording)
		run_sampler(context, &cpu_samplers);
	__sync_fetch_and_add(&counts->finished_runs, 1);
	return 0;
}

SEC("raw_tp/sched_switch")
int on_switch(struct bpf_raw_tracepoint_args *context)
{
	if (wait_controls.is_timing)
		run_sampler(context, &switch_samplers);
	return 0;
}

SEC("raw_tp/sched_waking")
int on_waking(struct bpf_raw_tracepoint_args *context)
{
	struct wait_thread *thread = find_thread(context->args[0]);

	if (thread && wants_waker(thread))
		run_sampler(context, &waker_samplers);
	return 0;
}

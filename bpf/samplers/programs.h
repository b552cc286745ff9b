/*
 * A sampler is a program for each type of entry, which the entries in bpf/samplers/entries.h reach
 * by a tail call. Each sampler is an object of its own, loaded when it is first needed, and shares
 * all maps with the main one.
 */
#pragma once

#include "bpf/heap/sample.h"
#include "bpf/waits/wakers.h"

SEC("perf_event")
int sample_cpu(struct bpf_perf_event_data *context)
{
	__u32 cpu = bpf_get_smp_processor_id();
	struct cpu_counters *counts = bpf_map_lookup_elem(&counters, &cpu);
	struct wait_cpu *waits = settings.times_waits ? own_wait_cpu() : NULL;

	if (!counts || (settings.times_waits && !waits))
		return 0;

	__u32 interrupted_builder = waits ? waits->builder : 0;
	if (waits)
		waits->builder = cpu;
	take_sample(context, counts);
	__sync_fetch_and_add(&counts->finished_runs, 1);
	if (waits)
		waits->builder = interrupted_builder;
	return 0;
}

SEC("raw_tp")
int sample_switch(struct bpf_raw_tracepoint_args *context)
{
	time_switch(context);
	return 0;
}

SEC("raw_tp")
int sample_waker(struct bpf_raw_tracepoint_args *context)
{
	take_waker(context);
	return 0;
}

SEC("raw_tp")
int sample_tracepoint(void *context)
{
	return sample_call(context, false);
}

SEC("kprobe")
int sample_breakpoint(void *context)
{
	return sample_call(context, true);
}

SEC("kprobe")
int sample_heap(void *context)
{
	return sample_heap_change(context);
}

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* Takes the sample of a call. The entry (bpf/probes/entries.h) has claimed the record builder. */
#pragma once

#include "bpf/probes/draw.h"
#include "bpf/samplers/sample.h"

#define RING_STEPS 16

/*
 * A run may be interrupted or preempted by another on its CPU. Linux 5.10 has no atomic that
 * returns a value, but of two that add and then look, at most one finds itself alone.
 */
static __always_inline bool claim_builder(struct probe_cpu *cpu)
{
	__sync_fetch_and_add(&cpu->claims, 1);
	if (*(volatile __u64 *)&cpu->claims == 1)
		return true;
	__sync_fetch_and_add(&cpu->claims, -1);
	return false;
}

static __always_inline void release_builder(struct probe_cpu *cpu)
{
	__sync_fetch_and_add(&cpu->claims, -1);
}

/* A burst can outrun the reader. Past half the ring, each sixteenth halves the chance. */
static __always_inline __u32 thinning_for_room(void)
{
	void *ring = own_sample_ring();
	if (!ring)
		return 1;

	__u64 step = bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA) * RING_STEPS /
		     bpf_ringbuf_query(ring, BPF_RB_RING_SIZE);
	return step < RING_STEPS / 2 ? 1 : 2 << (step % (RING_STEPS / 2));
}

/* At a function's first instruction, a kernel that goes by frame pointers skips its caller. */
static __always_inline void add_probed_chain(struct user_registers *context,
					     struct record_builder *builder)
{
	struct section *section = next_section(builder);
	if (!section)
		return;

	__u64 *frames = (__u64 *)(section + 1), caller = LINK_REGISTER(context);
	if (!HAS_LINK_REGISTER)
		bpf_probe_read_kernel(&caller, sizeof(caller), (void *)context->sp);

	long size = bpf_get_stack(context, frames + 1, settings.chain_bytes - sizeof(*frames), 0);
	if (size <= 0)
		return;
	if (frames[2] == caller) {
		add_chain(context, builder, SECTION_KERNEL_FRAMES);
		return;
	}
	frames[0] = frames[1];
	frames[1] = caller;
	end_section(builder, section, SECTION_KERNEL_FRAMES, size + sizeof(*frames));
}

/* Starts the record. */
static __always_inline bool is_wanted_caller(struct task_struct *task)
{
	__u32 pid = process_id(task);

	/* Without a stack pointer, all that an idle CPU does counts as an interrupt's work. */
	return pid != settings.own_pid &&
	       identify((__u64)task, pid, !is_probed_in_user_mode(settings.probe_kind), 0) &&
	       (!settings.by_container || is_in_wanted_container((__u64)task));
}

static __always_inline void take_call(void *context, bool has_registers, struct probe_cpu *cpu,
				      struct cpu_counters *counts)
{
	struct task_struct *task = current_task();
	struct record_builder *builder = own_builder();
	__u64 key = verdict_key();
	bool is_wanted = is_wanted_caller(task);

	cpu->verdict = key + is_wanted;
	if (!builder || !is_wanted)
		return;

	__u32 weight = cpu->weight ?: draw_call(), thinning = thinning_for_room();
	if (!weight || !wins_one_in(thinning))
		return;
	weight *= thinning;
	pay_for_sample();
	cpu->thinned += weight > settings.probe_period;

	builder->record.weight = weight;
	builder->record.is_at_tracepoint = settings.probe_kind == PROBE_TRACEPOINT;
	builder->used = sizeof(builder->record);
	builder->open_end = 0;
	/* On the way into a system call, the kernel's frames are always the same. */
	if (!settings.user_only && settings.probe_kind == PROBE_TRACEPOINT)
		add_chain(context, builder, SECTION_KERNEL_FRAMES);
	if (!settings.user_only && has_registers && settings.probe_kind == PROBE_KPROBE)
		add_probed_chain(context, builder);
	finish_sample(context, builder, counts);
}

static __always_inline void end_call(struct probe_cpu *cpu, struct cpu_counters *counts)
{
	__sync_fetch_and_add(&counts->finished_runs, 1);
	release_builder(cpu);
}

static __always_inline int sample_call(void *context, bool has_registers)
{
	__u32 index = bpf_get_smp_processor_id();
	struct cpu_counters *counts = bpf_map_lookup_elem(&counters, &index);
	struct probe_cpu *cpu = own_probe_cpu();

	if (counts && cpu) {
		take_call(context, has_registers, cpu, counts);
		end_call(cpu, counts);
	}
	return 0;
}

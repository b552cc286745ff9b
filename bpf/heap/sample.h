/* Sends the change that an entry (bpf/heap/entries.h) has left in the thread's call. */
#pragma once

#include "bpf/heap/maps.h"
#include "bpf/probes/sample.h"

/* Where stacks come too fast, the distance between them grows. The largest blocks stay exact. */
static __always_inline void draw_again(struct heap_change_record *change, struct probe_cpu *cpu)
{
	__u64 distance = settings.heap_distance * period_within_budget() * thinning_for_room();

	if (cpu->is_left_out || !wins_share(change->weight, distance)) {
		change->weight = 0;
		return;
	}
	if (change->weight < distance) {
		change->weight = distance;
		cpu->thinned++;
	}
	change->block = (__u64)(bpf_get_prandom_u32() >> 1) << 32 | bpf_get_prandom_u32() | 1;
}

static __always_inline bool send_notice(const struct heap_change_record *change)
{
	struct mapping_notice notice = { MAPPING_NOTICE_MARKER, bpf_ktime_get_ns(),
					 process_id(current_task()), *change };
	void *ring = own_sample_ring();

	return ring &&
	       bpf_ringbuf_output(ring, &notice, sizeof(notice), wake_flag(ring, false)) == 0;
}

static __always_inline bool keep_block(const struct heap_change_record *change)
{
	struct live_block_key key = key_of_block(change->address);
	struct live_block block = { change->block, bpf_ktime_get_ns() };

	return bpf_map_update_elem(&live_blocks, &key, &block, BPF_ANY) == 0;
}

static __always_inline void take_allocation(void *context, const struct heap_call *call,
					    struct probe_cpu *cpu, struct cpu_counters *counts)
{
	struct record_builder *builder = own_builder();

	if (!builder || !is_wanted_caller(current_task()))
		return;
	if (call->change.action == RECORD_HEAP_ALLOCATE && !keep_block(&call->change)) {
		cpu->blocks_without_room++;
		return;
	}
	pay_for_sample();
	builder->used = sizeof(builder->record);
	builder->allocator_pc = call->pc;

	struct section *section = next_section(builder);
	if (!section)
		return;
	*(struct heap_change_record *)(section + 1) = call->change;
	end_section(builder, section, SECTION_HEAP_CHANGE, sizeof(call->change));
	finish_sample(context, builder, counts);
}

static __always_inline int sample_heap_change(void *context)
{
	__u32 index = bpf_get_smp_processor_id();
	struct cpu_counters *counts = bpf_map_lookup_elem(&counters, &index);
	struct probe_cpu *cpu = own_probe_cpu();
	struct heap_call *call = own_heap_call();

	if (!counts || !cpu)
		return 0;
	if (call && call->change.weight)
		draw_again(&call->change, cpu);
	if (call && call->change.action != RECORD_HEAP_ALLOCATE && !send_notice(&call->change))
		__sync_fetch_and_add(&cpu->missed, 1);
	if (call && call->change.block) {
		if (claim_builder(cpu)) {
			take_allocation(context, call, cpu, counts);
			release_builder(cpu);
		} else {
			__sync_fetch_and_add(&cpu->missed, 1);
		}
	}
	__sync_fetch_and_add(&counts->finished_runs, 1);
	return 0;
}

/*
 * Builds a sample's record, section by section.
 *
 * The state lives in the map and not in registers, so the verifier need not follow its values.
 * In return, each use checks its bounds again.
 */
#pragma once

#include "bpf/common.h"

/*
 * The loader sets both sizes. The kernel never nests two perf-event programs, so the sampler's are
 * indexed by CPU. But a sample can interrupt a switch, and either a sweep: those have their own.
 */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct record_builder));
} record_builders SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct wait_cpu);
} wait_cpus SEC(".maps");

static __always_inline struct wait_cpu *own_wait_cpu(void)
{
	__u32 cpu = bpf_get_smp_processor_id();

	return bpf_map_lookup_elem(&wait_cpus, &cpu);
}

static __always_inline __u32 own_builder_index(void)
{
	if (!settings.times_waits)
		return bpf_get_smp_processor_id();

	struct wait_cpu *cpu = own_wait_cpu();
	return cpu ? cpu->builder : ~0U;
}

static __always_inline struct record_builder *own_builder(void)
{
	__u32 index = own_builder_index();

	return bpf_map_lookup_elem(&record_builders, &index);
}

/* That place in the record, with RECORD_SLACK_BYTES behind it, or NULL. */
static __always_inline void *record_at(struct record_builder *builder, __u64 offset)
{
	/* Keeps clang from checking one copy of the offset and using another. */
	barrier_var(offset);
	if (offset > settings.record_capacity)
		return NULL;
	barrier_var(offset);
	return (void *)&builder->record + offset;
}

static __always_inline struct section *next_section(struct record_builder *builder)
{
	return record_at(builder, builder->used);
}

static __always_inline void end_section(struct record_builder *builder, struct section *section,
					enum section_type type, __u32 size)
{
	section->type = type;
	section->size = size;
	builder->used += sizeof(*section) + size;
	builder->open_end = 0;
}

/* Adds up to COPY_STEP_BYTES of user memory. False if they are not in memory, or do not fit. */
VERIFIED_ONCE int add_user_memory(__u64 address, __u64 size)
{
	struct record_builder *builder = own_builder();
	if (!builder)
		return false;

	struct section *section = next_section(builder);
	barrier_var(size);
	if (!section || size > COPY_STEP_BYTES)
		return false;

	if (address == builder->open_end) {
		struct section *open = record_at(builder, builder->open_section);

		if (!open || bpf_probe_read_user(section, size, (void *)address) < 0)
			return false;
		open->size += size;
		builder->used += size;
	} else {
		__u64 *contents = (__u64 *)(section + 1);

		if (bpf_probe_read_user(contents + 1, size, (void *)address) < 0)
			return false;
		contents[0] = address;
		builder->open_section = builder->used;
		end_section(builder, section, SECTION_MEMORY, sizeof(address) + size);
	}
	builder->open_end = address + size;
	return true;
}

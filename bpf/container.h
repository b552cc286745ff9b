/*
 * Adds the name of the cgroup that may be the task's container. Each sample carries it, since by
 * the time that user space looks, a short-lived container and its cgroup are gone.
 */
#pragma once

#include "bpf/filter.h"
#include "bpf/record_builder.h"

/* Runtimes put an id of 64 digits into the name. User space decides whether this is one. */
#define MIN_CONTAINER_NAME_LEN 64
#define MAX_DEPTH_IN_CONTAINER 8

__u64 seen_cgroups[CGROUP_SLOTS] = {};
/* Written by user space, once it knows that the filter on containers leaves them out. */
volatile __u64 excluded_cgroups[CGROUP_SLOTS] = {};

/*
 * Tasks that were found to be in no container. With the ten hierarchies of cgroup v1, finding that
 * out is a third of our work. On a collision the later wins.
 */
#define OUTSIDE_BITS 9
__u64 outside_containers[1 << OUTSIDE_BITS] = {};
__u64 cgroup_moves = 0;

VERIFIED_ONCE int add_name_if_long(__u64 cgroup_address)
{
	struct cgroup *cgroup = (struct cgroup *)cgroup_address;
	struct record_builder *builder = own_builder();
	struct section *section = builder ? next_section(builder) : NULL;
	if (!section)
		return false;

	char *name = (char *)(section + 1);
	const char *source = BPF_CORE_READ(cgroup, kn, name);
	long size = bpf_probe_read_kernel_str(name, CGROUP_NAME_SIZE, source);
	if (size <= MIN_CONTAINER_NAME_LEN || size > CGROUP_NAME_SIZE)
		return false;

	__u64 tail[CGROUP_TAIL_BYTES / 8];
	bpf_probe_read_kernel(tail, sizeof(tail), source + size - 1 - sizeof(tail));
	builder->cgroup_key = cgroup_key(tail, size - 1);

	/* The padding is hashed too. */
	for (int i = 0; i < 7; i++)
		name[size + i] = 0;
	end_section(builder, section, SECTION_CGROUP_NAME, (size + 7) & ~7);
	return true;
}

/* From the inside out: a container may make cgroups of its own, and may be within another. */
VERIFIED_ONCE int add_name_from_hierarchy(__u64 cgroup_address)
{
	struct cgroup *cgroup = (struct cgroup *)cgroup_address;

	for (int depth = 0; depth < MAX_DEPTH_IN_CONTAINER; depth++) {
		struct cgroup_subsys_state *parent = BPF_CORE_READ(cgroup, self.parent);

		if (!parent)
			return false;
		if (add_name_if_long((__u64)cgroup))
			return true;
		cgroup = BPF_CORE_READ(parent, cgroup);
	}
	return false;
}

/* A task that moves twice may get a css_set at the address of its first. */
SEC("raw_tp/cgroup_attach_task")
int on_cgroup_move(struct bpf_raw_tracepoint_args *context)
{
	__sync_fetch_and_add(&cgroup_moves, 1);
	return 0;
}

/* The clock ends what was found under a cgroup's old name, within 256 ticks. */
static __always_inline __u64 membership_key(struct task_struct *task)
{
	__u64 key = ((__u64)task ^ bpf_jiffies64() / 256) * GOLDEN_RATIO;

	key = (key ^ cgroup_moves) * GOLDEN_RATIO;
	key = (key ^ BPF_CORE_READ(task, start_time)) * GOLDEN_RATIO;
	return (key ^ (__u64)BPF_CORE_READ(task, cgroups)) * GOLDEN_RATIO;
}

VERIFIED_ONCE int add_container_name(__u64 task_address)
{
	struct task_struct *task = (struct task_struct *)task_address;
	__u64 key = membership_key(task);
	__u64 *slot = &outside_containers[key >> (64 - OUTSIDE_BITS)];

	if (*slot == key)
		return false;
	if (FOR_ANY_HIERARCHY(task, add_name_from_hierarchy))
		return true;
	*slot = key;
	return false;
}

static __always_inline __u64 cgroup_slot(__u64 key)
{
	barrier_var(key);
	return key % CGROUP_SLOTS;
}

/* For the filter on containers, outside any record. */
VERIFIED_ONCE int is_in_wanted_container(__u64 task)
{
	struct record_builder *builder = own_builder();
	if (!builder)
		return false;

	builder->used = sizeof(builder->record);
	return add_container_name(task) &&
	       excluded_cgroups[cgroup_slot(builder->cgroup_key)] != builder->cgroup_key;
}

/* False if the filter on containers leaves the sample out. */
VERIFIED_ONCE int identify_container(__u64 task)
{
	struct record_builder *builder = own_builder();
	if (!builder)
		return false;

	builder->is_urgent = false;
	if (!add_container_name(task))
		return !settings.by_container;

	__u64 key = builder->cgroup_key, slot = cgroup_slot(key);
	if (settings.by_container && excluded_cgroups[slot] == key)
		return false;

	/* A new container's names must be read before it ends, and its files go. */
	if (seen_cgroups[slot] != key) {
		seen_cgroups[slot] = key;
		builder->is_urgent = true;
	}
	return true;
}

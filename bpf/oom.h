/*
 * Notes the state of a process at the moment when the OOM killer chooses it. By its exit, its
 * memory may have been reaped. The tracepoint mark_victim gives only a pid before Linux 6.9, so the
 * note is made at each SIGKILL that the kernel sends, and used if the exit shows that it was that.
 */
#pragma once

#include "bpf/common.h"

#define OOM_NOTES 16
#define MAX_CONTROLLERS 20
#define MAX_MEMORY_CGROUP_DEPTH 32

struct oom_note {
	__u64 signal; /* the address of the process's signal_struct */
	struct oom_exit_record record;
};

/* By pid. On a collision the later wins, and the other exit has no details. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, OOM_NOTES);
	__type(key, __u32);
	__type(value, struct oom_note);
} oom_notes SEC(".maps");

static __always_inline struct oom_note *oom_note_slot(struct task_struct *task)
{
	__u32 index = (__u32)BPF_CORE_READ(task, tgid) % OOM_NOTES;

	return bpf_map_lookup_elem(&oom_notes, &index);
}

static __always_inline __s64 resident_pages(struct mm_struct *mm)
{
	struct mm_struct___before_6_2 *old = (void *)mm;

	if (bpf_core_field_exists(old->rss_stat.count))
		return BPF_CORE_READ(old, rss_stat.count[MM_FILEPAGES].counter) +
		       BPF_CORE_READ(old, rss_stat.count[MM_ANONPAGES].counter) +
		       BPF_CORE_READ(old, rss_stat.count[MM_SHMEMPAGES].counter);
	if (bpf_core_field_exists(mm->rss_stat[0].count))
		return BPF_CORE_READ(mm, rss_stat[MM_FILEPAGES].count) +
		       BPF_CORE_READ(mm, rss_stat[MM_ANONPAGES].count) +
		       BPF_CORE_READ(mm, rss_stat[MM_SHMEMPAGES].count);
	return 0;
}

/* The controller's number depends on the kernel's configuration, so it is sought by name. */
static __always_inline struct cgroup_subsys_state *memory_cgroup_of(struct task_struct *task)
{
	struct css_set *set = BPF_CORE_READ(task, cgroups);
	struct cgroup_subsys_state **states = __builtin_preserve_access_index(&set->subsys[0]);

	for (int i = 0; i < MAX_CONTROLLERS; i++) {
		struct cgroup_subsys_state *state;
		__u64 name = 0;

		bpf_probe_read_kernel(&state, sizeof(void *), states + i);
		bpf_probe_read_kernel_str(&name, sizeof(name), BPF_CORE_READ(state, ss, name));
		if (name == 0x79726f6d656d) /* "memory" */
			return state;
	}
	return NULL;
}

/* Of that cgroup and those above it, the one with the least room; itself if none has a limit. */
static __always_inline struct cgroup_subsys_state *find_fullest(struct cgroup_subsys_state *state,
								struct oom_record *oom)
{
	struct cgroup_subsys_state *fullest = state;

	for (int depth = 0; depth < MAX_MEMORY_CGROUP_DEPTH && state; depth++) {
		struct mem_cgroup *cgroup =
			(void *)state - bpf_core_field_offset(struct mem_cgroup, css);
		__s64 limit = BPF_CORE_READ(cgroup, memory.max);
		__s64 used = BPF_CORE_READ(cgroup, memory.usage.counter);

		if (limit < UNLIMITED_PAGES &&
		    (!oom->limit_pages || limit - used < oom->limit_pages - oom->used_pages)) {
			oom->limit_pages = limit;
			oom->used_pages = used;
			fullest = state;
		}
		state = BPF_CORE_READ(state, parent);
	}
	return fullest;
}

static __always_inline void note_cgroup(struct oom_record *oom, struct task_struct *task)
{
	struct cgroup_subsys_state *state = memory_cgroup_of(task);
	if (!state)
		return;

	state = find_fullest(state, oom);
	for (int depth = 0; depth <= OOM_CGROUP_DEPTH; depth++) {
		struct cgroup_subsys_state *parent = BPF_CORE_READ(state, parent);

		if (!parent || depth == OOM_CGROUP_DEPTH) {
			oom->knows_cgroup = true;
			oom->is_path_cut = parent != NULL;
			oom->depth = depth;
			return;
		}
		bpf_probe_read_kernel_str(oom->names[depth], sizeof(oom->names[depth]),
					  BPF_CORE_READ(state, cgroup, kn, name));
		state = parent;
	}
}

SEC("raw_tp/signal_generate")
int on_signal(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *task = (struct task_struct *)context->args[2];

	if ((int)context->args[0] != SIGKILL || context->args[1] != SEND_SIG_PRIV)
		return 0;

	struct oom_note *note = oom_note_slot(task);
	struct signal_struct *signal = BPF_CORE_READ(task, signal);
	/* Killing a whole cgroup sends the victim a second signal. */
	if (!note || BPF_CORE_READ(signal, oom_mm))
		return 0;

	struct oom_record *oom = &note->record.oom;

	note->signal = (__u64)signal;
	oom->resident_pages = resident_pages(BPF_CORE_READ(task, mm));
	oom->used_pages = oom->limit_pages = oom->knows_cgroup = 0;
	if (bpf_core_type_exists(struct mem_cgroup))
		note_cgroup(oom, task);
	return 0;
}

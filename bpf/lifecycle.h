/* Tells user space when processes begin, change their program, first matter, and end. */
#pragma once

#include "bpf/calibration.h"
#include "bpf/filter.h"
#include "bpf/oom.h"

/* Apart from the samples, so that a flood of those loses none of these. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1); /* set by the loader */
} lifecycle_ring SEC(".maps");

/*
 * The selected processes whose mappings user space has been told to follow. Writers may race
 * and lose an update, which only makes a discovery come twice or late.
 */
struct pid_set followed_pids SEC(".maps");

__u64 lifecycle_losses = 0;

#define DISCOVERY_SLOTS 64
#define DISCOVERY_NS 500000000ULL /* that user space may need to read the mappings */

struct discovery recent_discoveries[DISCOVERY_SLOTS] = {};

#define PROGRAM_SLOT_BITS 11

/* Writers of these two may race, which only makes a wake-up come needlessly. */
__u32 known_programs[1 << PROGRAM_SLOT_BITS] = {};
volatile struct code_watch code_watches[CODE_WATCHES] = {};

static __always_inline void set_followed(__u32 pid, bool followed)
{
	__u64 *word = word_of(&followed_pids, pid);

	if (word && (*word >> pid % 64 & 1) != followed)
		*word ^= 1ULL << pid % 64;
}

static __always_inline void identify_root(struct lifecycle_record *record, struct task_struct *task)
{
	struct fs_struct *fs = BPF_CORE_READ(task, fs);
	struct mount *mount =
		(void *)BPF_CORE_READ(fs, root.mnt) - bpf_core_field_offset(struct mount, mnt);

	record->root_mount_id = BPF_CORE_READ(mount, mnt_id);
	record->root_inode = BPF_CORE_READ(fs, root.dentry, d_inode, i_ino);
}

/* Completes and sends a record in which the caller has set type, pid and what the type needs. */
static __always_inline bool announce_sized(struct lifecycle_record *record, __u64 size,
					   struct task_struct *task, bool urgent)
{
	struct task_struct *leader = BPF_CORE_READ(task, group_leader);

	record->time_ns = bpf_ktime_get_ns();
	record->start_time_ns = BPF_CORE_READ(leader, start_time);
	record->exec_count = BPF_CORE_READ(task, self_exec_id);
	if (record->type == LIFECYCLE_EXEC || record->type == LIFECYCLE_DISCOVERY)
		identify_root(record, task);
	record->tid = visible_id(task);
	BPF_CORE_READ_INTO(&record->comm, leader, comm);

	urgent |= bpf_ringbuf_query(&lifecycle_ring, BPF_RB_AVAIL_DATA) >
		  bpf_ringbuf_query(&lifecycle_ring, BPF_RB_RING_SIZE) / 4;
	return bpf_ringbuf_output(&lifecycle_ring, record, size,
				  urgent ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP) == 0;
}

static __always_inline bool announce(struct lifecycle_record *record, struct task_struct *task,
				     bool urgent)
{
	return announce_sized(record, sizeof(*record), task, urgent);
}

static __always_inline void announce_or_count(struct lifecycle_record *record,
					      struct task_struct *task, bool urgent)
{
	if (!announce(record, task, urgent))
		__sync_fetch_and_add(&lifecycle_losses, 1);
}

/* Has user space read the process's mappings at once, while it is still there. */
VERIFIED_ONCE int discover(__u32 pid, __u64 task)
{
	struct lifecycle_record record = { .type = LIFECYCLE_DISCOVERY, .pid = pid, .selected = 1 };

	if (pid_set_has(&followed_pids, pid) ||
	    !announce(&record, (struct task_struct *)task, true))
		return 0;
	set_followed(pid, true);
	recent_discoveries[pid % DISCOVERY_SLOTS] = (struct discovery){ record.time_ns, pid };
	return 0;
}

static __always_inline bool has_been_read(__u32 pid)
{
	const struct discovery *last = &recent_discoveries[pid % DISCOVERY_SLOTS];

	if (last->pid == pid && bpf_ktime_get_ns() - last->time_ns < DISCOVERY_NS)
		return false;
	return pid_set_has(&followed_pids, pid);
}

/*
 * Mappings wake nobody, since most processes are never sampled. So a sample must, if there may be
 * files to open for it: the process could be gone, and its files too, by the next reading.
 * Returns whether it is the first sample of the program.
 */
VERIFIED_ONCE int announce_code_in_use(__u32 pid, __u64 task_address)
{
	struct task_struct *task = (struct task_struct *)task_address;
	volatile struct code_watch *watch = &code_watches[pid % CODE_WATCHES];
	struct task_struct *leader = BPF_CORE_READ(task, group_leader);
	__u64 key = BPF_CORE_READ(leader, start_time) * GOLDEN_RATIO;

	key = (key ^ BPF_CORE_READ(task, self_exec_id)) * GOLDEN_RATIO;
	key = (key ^ (__u64)BPF_CORE_READ(leader, fs, root.dentry)) * GOLDEN_RATIO;

	__u64 code_key = (key ^ BPF_CORE_READ(task, mm, exec_vm)) * GOLDEN_RATIO;
	__u32 signature = key >> 48 << 16 | code_key >> 48;
	if (watch->restless_until_tick &&
	    bpf_ktime_get_ns() >> CODE_WATCH_TICK_BITS >= watch->restless_until_tick)
		watch->restless_until_tick = 0;
	if (watch->signature == signature && !watch->restless_until_tick)
		return 0;

	struct lifecycle_record record = { .type = LIFECYCLE_CODE_IN_USE, .pid = pid };
	/* Nothing else tells of a chroot(). */
	if ((watch->signature ^ signature) >> 16) {
		identify_root(&record, leader);
		record.neighbour_pid = pid;
	}
	if (announce(&record, task, true))
		watch->signature = signature;
	return record.neighbour_pid != 0;
}

static __always_inline __u32 process_id(struct task_struct *task)
{
	return visible_id(BPF_CORE_READ(task, group_leader));
}

/* Its calls go unseen until user space has placed one. */
static __always_inline bool needs_uprobe(const struct lifecycle_record *record)
{
	return is_probed_in_user_mode(settings.probe_kind) && record->selected;
}

SEC("raw_tp/sched_process_fork")
int on_process_fork(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *parent = (struct task_struct *)context->args[0];
	struct task_struct *child = (struct task_struct *)context->args[1];

	if (BPF_CORE_READ(child, pid) != BPF_CORE_READ(child, tgid))
		return 0;

	struct lifecycle_record record = { .type = LIFECYCLE_FORK,
					   .pid = visible_id(child),
					   .parent_pid = process_id(parent) };
	if (!record.pid)
		return 0;
	if (settings.by_pid)
		inherit_choice(record.pid, pid_set_has(&chosen_pids, record.parent_pid));
	if (!is_candidate(record.pid) || BPF_CORE_READ(child, flags) & PF_KTHREAD)
		return 0;

	/*
	 * The child starts with its parent's mappings, and may be gone before it can be asked. So
	 * may a parent that has only just been discovered, as when a daemon starts: then both are
	 * asked.
	 */
	record.selected = is_selected((__u64)child);
	bool inherits = record.selected && record.parent_pid;
	set_followed(record.pid, inherits && has_been_read(record.parent_pid));
	if (inherits)
		discover(record.parent_pid, (__u64)parent);
	announce_or_count(&record, child, needs_uprobe(&record));
	return 0;
}

/* The first process of the task's PID namespace, if that is below ours. */
static __always_inline struct task_struct *container_init(struct task_struct *task)
{
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	__u32 level = BPF_CORE_READ(pid, level);
	struct upid *innermost = upid_at(pid, level);

	return level > own_pid_level ? BPF_CORE_READ(innermost, ns, child_reaper) : NULL;
}

/* Notes the task's program. Returns whether it is the first to run it beside that init. */
static __always_inline bool runs_new_program(struct task_struct *task, struct task_struct *init)
{
	struct inode *inode = BPF_CORE_READ(task, mm, exe_file, f_inode);
	__u64 key = BPF_CORE_READ(inode, i_ino) * GOLDEN_RATIO;

	key = (key ^ BPF_CORE_READ(inode, i_generation)) * GOLDEN_RATIO;
	key = (key ^ BPF_CORE_READ(inode, i_size)) * GOLDEN_RATIO;
	key = (key ^ (__u64)inode) * GOLDEN_RATIO;
	key = (key ^ (__u64)BPF_CORE_READ(task, fs, root.mnt)) * GOLDEN_RATIO;
	if (init)
		key = (key ^ BPF_CORE_READ(init, start_time)) * GOLDEN_RATIO;

	__u32 *known = &known_programs[key >> (64 - PROGRAM_SLOT_BITS)];
	__u32 mark = key >> 20;
	bool is_new = *known != mark;

	*known = mark;
	return is_new;
}

SEC("raw_tp/sched_process_exec")
int on_process_exec(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *task = current_task();
	struct lifecycle_record record = { .type = LIFECYCLE_EXEC, .pid = process_id(task) };

	if (!is_candidate(record.pid))
		return 0;

	record.selected = is_selected((__u64)task);
	set_followed(record.pid, record.selected);
	if (record.selected) {
		struct task_struct *init = container_init(task);

		record.neighbour_pid = process_id(init ?: BPF_CORE_READ(task, real_parent));
		record.is_new_program = runs_new_program(task, init);
	}
	announce_or_count(&record, task, record.is_new_program || needs_uprobe(&record));
	return 0;
}

static __always_inline bool announce_with_oom_note(const struct lifecycle_record *record,
						   struct task_struct *task)
{
	struct oom_note *note = oom_note_slot(task);

	if (!note || note->signal != (__u64)BPF_CORE_READ(task, signal))
		return false;
	note->record.exit = *record;
	return announce_sized(&note->record.exit, sizeof(note->record), task, false);
}

/* Runs for each thread. Now and then two see that none is left; user space takes the first. */
SEC("raw_tp/sched_process_exit")
int on_process_exit(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *task = current_task();
	struct signal_struct *signal = BPF_CORE_READ(task, signal);

	if (BPF_CORE_READ(signal, live.counter) != 0)
		return 0;

	struct lifecycle_record record = { .type = LIFECYCLE_EXIT, .pid = process_id(task) };
	if (!is_candidate(record.pid))
		return 0;

	record.selected = is_selected((__u64)task);
	if (BPF_CORE_READ(signal, flags) & SIGNAL_GROUP_EXIT)
		record.wait_status = BPF_CORE_READ(signal, group_exit_code);
	else if (!(BPF_CORE_READ(task, flags) & PF_KTHREAD)) /* whose code is no status */
		record.wait_status = BPF_CORE_READ(task, exit_code);
	/* A process that is exiting anyway can be marked too. */
	record.is_oom_kill = record.wait_status == SIGKILL && BPF_CORE_READ(signal, oom_mm);
	if (!record.is_oom_kill || !announce_with_oom_note(&record, task))
		announce_or_count(&record, task, false);
	return 0;
}

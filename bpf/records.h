/* What the BPF programs and the loader exchange. Both sides compile this. */
#pragma once

#include <linux/types.h>

#include "bpf/golden_ratio.h"
#include "bpf/heap/records.h"
#include "bpf/machine.h"
#include "bpf/probes/records.h"
#include "bpf/script/records.h"
#include "bpf/waits/records.h"

#define RECORD_COMM_SIZE 16
#define CGROUP_NAME_SIZE 256
#define CPUS_PER_RING 8
#define PID_LIMIT (4 * 1024 * 1024) /* the kernel's PID_MAX_LIMIT */
#define MAX_CHAIN_FRAMES 512
#define MAX_FRAME_RECORDS 1024
#define MAX_CGROUP_FILTERS 16
#define MAPPING_GENERATIONS 1024
#define MAX_SAMPLERS 16

/* The stack is copied in steps that cannot cross a page, whatever the size of pages. */
#define COPY_STEP_BYTES 4096
#define MAX_DEEP_STACK_BYTES (1024 * 1024ULL)
#define DEEP_PROCESS_SLOTS 1024

/* One for each CPU, in a cache line of its own. Only that CPU's sampler writes it. */
struct cpu_counters {
	__u64 runs; /* all that have begun, whatever the filters say */
	__u64 finished_runs;
	__u64 task_runs; /* while recording, those that interrupted a process that we can see */
	__u64 taken;
	__u64 ring_full;
	__u64 unused[3];
};

/* The hash of all that makes two frame-pointer samples the same. */
struct stack_key {
	__u64 low, high;
};

enum record_user_stack {
	RECORD_STACK_NONE,
	RECORD_STACK_COPIED,
	RECORD_STACK_WALKED,
	RECORD_STACK_IN_EXEC,
	RECORD_STACK_IN_EXIT,
};

/* Sections follow it, up to the record's end. */
struct sample_record {
	__u64 time_ns;
	struct stack_key key; /* under which repeats are counted; 0 if they are not */
	__u64 start_time_ns;
	__u64 cgroup_id; /* in cgroup v2, if services are wanted */
	__u32 pid, tid, cpu, exec_count;
	char comm[RECORD_COMM_SIZE], thread_comm[RECORD_COMM_SIZE];
	__u8 user_stack, in_kernel, is_32_bit;
	__u8 capped : 1, ends_in_hole : 1, may_be_fiber : 1, has_stack_pages : 1, has_gaps : 1;
	__u32 mapping_generation; /* only there to be hashed */
	__u8 script_walk, script_sampler;
	__u16 script_version;
	__u32 code_pages;
	__u64 code_word;
	__u32 weight; /* the calls that it stands for; 0 unless calls are counted */
	__u32 is_at_tracepoint;
};

enum section_type {
	SECTION_KERNEL_FRAMES, /* 64-bit addresses */
	SECTION_USER_FRAMES,
	SECTION_REGISTERS, /* struct user_registers */
	SECTION_CGROUP_NAME, /* ends in NUL */
	SECTION_MEMORY, /* a 64-bit address, then the bytes there */
	SECTION_LINK, /* struct link_registers */
	SECTION_SCRIPT_FRAME, /* struct script_frame_record; innermost first */
	SECTION_SCRIPT_ENTRY, /* a 64-bit stack address: the frame before is the last of its run */
	SECTION_SCRIPT_DISCARD, /* empty: the frames since the last entry may be stale */
	SECTION_SCRIPT_CODE, /* struct script_code_record */
	SECTION_WAIT, /* struct wait_start_record */
	SECTION_SLEEPER, /* struct sleeper_record */
	SECTION_WAKE_UP, /* struct wake_up_record */
	SECTION_HEAP_CHANGE, /* struct heap_change_record */
};

struct section {
	__u32 type;
	__u32 size; /* of what follows; a multiple of 8 */
};

/* Where a sample has its time, and a report of waits has 0. */
#define STACK_PAGE_MARKER 1

/* A part of the next sample from its CPU that has_stack_pages. */
struct stack_page_record {
	__u64 marker;
	__u32 cpu, is_first;
	struct section section;
	__u64 address;
	__u8 bytes[COPY_STEP_BYTES];
};

/* The start of the kernel's struct pt_regs, which is part of its ABI. */
#if defined(__TARGET_ARCH_x86) || defined(__x86_64__)
struct user_registers {
	__u64 r15, r14, r13, r12, fp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
	__u64 orig_ax, pc, cs, flags, sp, ss;
};
#else
struct user_registers {
	__u64 x[29];
	__u64 fp, lr, sp, pc, pstate;
};
#endif

/* On arm64, a leaf function's caller is in no frame record. */
struct link_registers {
	__u64 pc, lr;
};

enum lifecycle_type {
	LIFECYCLE_FORK,
	LIFECYCLE_EXEC,
	LIFECYCLE_EXIT,
	LIFECYCLE_DISCOVERY,
	LIFECYCLE_CODE_IN_USE,
};

struct lifecycle_record {
	__u64 time_ns, start_time_ns;
	__u32 type, pid, tid, parent_pid, exec_count, root_mount_id, root_inode, neighbour_pid;
	__s32 wait_status;
	__u8 selected, is_new_program;
	__u16 is_oom_kill;
	char comm[RECORD_COMM_SIZE];
};

#define OOM_CGROUP_DEPTH 8

struct oom_record {
	__s64 resident_pages, used_pages, limit_pages;
	__u16 knows_cgroup, is_path_cut;
	__u32 depth;
	char names[OOM_CGROUP_DEPTH][CGROUP_NAME_SIZE]; /* innermost first */
};

/* A LIFECYCLE_EXIT with is_oom_kill is this long, unless the details were lost. */
struct oom_exit_record {
	struct lifecycle_record exit;
	struct oom_record oom;
};

/* What the programs in lifecycle.h remember. */
struct discovery {
	__u64 time_ns, pid;
};

#define CODE_WATCHES 8192
#define CODE_WATCH_TICK_BITS 24 /* of nanoseconds, which makes a tick 17 ms */

/* By pid. On a collision the later wins, which costs a needless wake-up. */
struct code_watch {
	__u32 signature; /* at its last sample: of program and root, and then of the code's size */
	__u32 restless_until_tick; /* the loader's: till then, each sample counts as a change */
};

/* The values of the thread filter's map, which is keyed by tids and by their owners' pids. */
#define THREAD_CHOSEN 1
#define THREAD_OWNER 2

struct cgroup_filter {
	__u64 id;
	__u32 hierarchy; /* 0 is cgroup v2 */
	__u32 unused;
};

/* Sets of cgroups have one slot for a key. On a collision the later wins, and no harm is done. */
#define CGROUP_SLOTS 2048
#define CGROUP_TAIL_BYTES 32

/* Never 0. tail is the end of a name, most of which is a container's random id. */
static inline __u64 cgroup_key(const __u64 tail[CGROUP_TAIL_BYTES / 8], __u64 name_len)
{
	__u64 key = name_len;

	for (int i = 0; i < CGROUP_TAIL_BYTES / 8; i++) {
		key = (key ^ tail[i]) * GOLDEN_RATIO;
		key ^= key >> 32;
	}
	return key | 1ULL << 63;
}

/*
 * Globs as one automaton, with a bit for each place between their tokens. A name is at most 15
 * bytes long, so matching takes 15 steps and never goes back.
 */
struct glob_set {
	__u64 advance[256]; /* the places that this byte leads to, from the place before */
	__u64 stars; /* the places that any byte keeps */
	__u64 starts, ends;
};

static inline int glob_set_matches(const volatile struct glob_set *set, const char *name)
{
	__u64 places = set->starts;

	for (int i = 0; i < RECORD_COMM_SIZE - 1 && name[i]; i++)
		places = (places << 1 & set->advance[(__u8)name[i]]) | (places & set->stars);
	return (places & set->ends) != 0;
}

/* Fixed before loading, so the verifier drops the code that a run does not use. */
struct settings {
	__u64 record_capacity; /* no section starts past it */
	__u64 stack_bytes;
	__u64 deep_ring_bytes; /* deep stacks may fill a ring so far; 0 if stack_bytes is a cap */
	__u64 wake_bytes; /* a sample ring this full wakes the reader */
	__u64 chain_bytes;
	__u64 key_seed;
	__u64 min_wait_ns; /* a shorter wait without a stack is left out */
	__u64 heap_distance; /* the mean number of bytes from one stack to the next */
	__u32 own_pid, first_switch_builder, sweep_builder;
	__u8 times_waits, takes_wakers, may_read_user_memory;
	__u8 frame_pointers, user_only, kernel_only, include_idle, wants_lines;
	__u8 counts_repeats, wants_services;
	__u8 by_pid, by_thread, by_comm, by_container, cgroup_count;
	__u8 probe_kind;
	__u32 probe_period, syscall_number;
	struct cgroup_filter cgroups[MAX_CGROUP_FILTERS];
	struct glob_set comm_globs;
};

/* Room past record_capacity for the one section that may start there. */
#define RECORD_SLACK_BYTES (COPY_STEP_BYTES + 64)

/* The start of runtime.g. src/unwind/go/step.c knows its copy by its size. */
struct go_g {
	__u64 stack_low, stack_high;
	__u64 unused[4];
	__u64 m;
	__u64 saved_sp, saved_pc;
#if HAS_LINK_REGISTER
	__u64 rest_of_saved[4]; /* with lr, whose place depends on the version */
#endif
};

#define THREAD_GAPS 8
#define THREAD_GAP_SLOTS 128

/* By tid, as src/event/stack_gap.h tells of them. On a collision the later wins. */
struct thread_gaps {
	__u64 tid;
	struct thread_gap {
		__u64 start, end, slot, return_address;
	} gaps[THREAD_GAPS];
};

/* What a copy has had no room for. */
struct stack_rest {
	__u64 start, end; /* end is 0 if there is none */
	__u64 holes_left;
	__u64 ends_at_top; /* or else the stack may end anywhere before */
};

/* Where one CPU builds its record: far too large for the BPF stack, or for a per-CPU map. */
struct record_builder {
	__u64 skipped_start, skipped_bytes; /* of the machine stack: an interpreter's own stack */
	__u64 used; /* bytes of the record */
	__u64 open_section; /* where the last memory section starts */
	__u64 open_end; /* the address that would continue it */
	__u64 address, end; /* of the copy or the walk in progress */
	__u64 bytes_left, holes_left, records_left, descents_left;
	__u64 cgroup_key; /* of the name in the record, or 0 */
	__u64 deep_bytes_left; /* for the pages that go ahead of the record */
	__u64 is_urgent, is_short_of_room;
	__u64 copied_start, copied_end;
	__u64 known_low, known_high; /* of a stack whose bounds a runtime has told, or 0 */
	__u64 allocator_pc; /* where the call began that is now returning */
	struct stack_rest rest;
	/* Not on the stack: older verifiers allow a whole chain of calls 512 bytes. */
	struct go_g g0, goroutine;
	struct script_walker script;
	struct sample_record record;
};

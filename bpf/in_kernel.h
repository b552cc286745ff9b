/* What bpf/environment.h is in BPF. */
#pragma once

#include "bpf/calibration.h"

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

/* Nothing is removed: a file that no sample has needed for long makes room. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, SCRIPT_MAX_FILES);
	__type(key, struct script_file_key);
	__type(value, struct script_file);
} script_files SEC(".maps");

/* Set for each known shape, and never cleared. It spares other programs the misses of a lookup. */
volatile __u8 script_sieve[SCRIPT_SIEVE_SLOTS] = {};
/* The keys whose descriptions have reached a ring. User space clears what it has forgotten. */
volatile __u64 script_sent_codes[SCRIPT_SENT_SLOTS] = {};
__u64 script_hints[SCRIPT_HINT_SLOTS] = {};

/*
 * One program, such as a web server, may host another runtime in each of its processes. So when a
 * sampler finds nothing, the process's next sample goes to that of the next variant.
 */
__u8 script_variant_turns[SCRIPT_HINT_SLOTS] = {};

static __always_inline __u8 *script_variant_turn(void)
{
	return &script_variant_turns[(bpf_get_current_pid_tgid() >> 32) % SCRIPT_HINT_SLOTS];
}

static __always_inline bool read_user(void *to, __u64 size, __u64 address)
{
	return bpf_probe_read_user(to, size, (void *)address) == 0;
}

static __always_inline __u64 thread_tls(void)
{
	return thread_pointer(current_task());
}

static __always_inline __u64 thread_register(unsigned int number)
{
	struct task_struct *task = current_task();
	const struct user_registers *saved = BPF_CORE_READ(task, stack) + registers_offset;
	__u64 value;

	bpf_probe_read_kernel(&value, sizeof(value), NUMBERED_REGISTER(saved, number));
	return value;
}

static __always_inline bool thread_is_main(void)
{
	struct task_struct *task = current_task();

	return BPF_CORE_READ(task, pid) == BPF_CORE_READ(task, tgid);
}

static __always_inline bool thread_is_alone(void)
{
	struct task_struct *task = current_task();

	return BPF_CORE_READ(task, signal, live.counter) == 1;
}

static __always_inline __u64 thread_main_stack_top(void)
{
	struct task_struct *task = current_task();

	return BPF_CORE_READ(task, mm, start_stack);
}

static __always_inline __u64 thread_signal_stack(void)
{
	struct task_struct *task = current_task();

	return BPF_CORE_READ(task, sas_ss_sp);
}

static __always_inline __u64 thread_signal_stack_bytes(void)
{
	struct task_struct *task = current_task();

	return BPF_CORE_READ(task, sas_ss_size);
}

struct thread_gaps stack_gaps[THREAD_GAP_SLOTS] = {};

static __always_inline const struct thread_gaps *thread_stack_gaps(__u64 tid)
{
	const struct thread_gaps *known = &stack_gaps[tid % THREAD_GAP_SLOTS];

	return known->tid == tid ? known : NULL;
}

/* Go, even as a library, preempts by SIGURG and handles it on the signal stack. Few others do. */
static __always_inline bool has_go_handler(struct task_struct *task)
{
	return BPF_CORE_READ(task, sighand, action[SIGURG - 1].sa.sa_flags) & SA_ONSTACK;
}

static __always_inline bool thread_has_go_handler(void)
{
	return has_go_handler(current_task());
}

static __always_inline const struct script_file *script_known_file(__u64 shape, __u64 variant)
{
	return bpf_map_lookup_elem(&script_files, &(struct script_file_key){ shape, variant });
}

static __always_inline volatile __u64 *script_sent_slot(__u64 key)
{
	return &script_sent_codes[key % SCRIPT_SENT_SLOTS];
}

static __always_inline __u64 *script_hint_slot(__u64 hash)
{
	return &script_hints[hash % SCRIPT_HINT_SLOTS];
}

/* 0 if no known file has that shape, for certain. */
static __always_inline __u64 current_program_shape(__u64 *start_code)
{
	struct task_struct *task = current_task();
	struct mm_struct *mm = BPF_CORE_READ(task, mm);
	struct program_extent extent = { BPF_CORE_READ(mm, start_code),
					 BPF_CORE_READ(mm, end_code) };

	if (!script_sieve[(extent.end_code - extent.start_code) % SCRIPT_SIEVE_SLOTS])
		return 0;
	extent.start_data = BPF_CORE_READ(mm, start_data);
	extent.end_data = BPF_CORE_READ(mm, end_data);
	*start_code = extent.start_code;
	return program_shape(BPF_CORE_READ(mm, exe_file, f_inode, i_size), &extent);
}

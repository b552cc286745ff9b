/* Runs the walk of Python frames on the current task, if its executable is a known one. */
#pragma once

#include "bpf/stack_copy.h"

/* Nothing is removed: a file that no sample has needed for long makes room. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, PYTHON_MAX_FILES);
	__type(key, struct python_file_key);
	__type(value, struct python_known_file);
} python_files SEC(".maps");

/* Set for each known shape, and never cleared. It spares other programs the misses of a lookup. */
volatile __u8 python_sieve[PYTHON_SIEVE_SLOTS] = {};

static __always_inline struct python_walker *python_walker(void)
{
	struct record_builder *builder = own_builder();

	return builder ? &builder->python : NULL;
}

static __always_inline bool python_read(void *to, __u64 size, __u64 address)
{
	return bpf_probe_read_user(to, size, (void *)address) == 0;
}

static __always_inline const struct python_known_file *python_known_file(__u64 shape, __u64 variant)
{
	return bpf_map_lookup_elem(&python_files, &(struct python_file_key){ shape, variant });
}

static __always_inline void *python_room(__u64 offset)
{
	struct record_builder *builder = own_builder();

	return builder ? record_at(builder, builder->used + offset) : NULL;
}

static __always_inline void python_add_section(enum section_type type, __u32 size)
{
	struct record_builder *builder = own_builder();
	struct section *section = builder ? next_section(builder) : NULL;

	if (section)
		end_section(builder, section, type, size);
}

#include "bpf/python_walk.h"

/* Call it from the program itself: it takes seven of the eight levels of calls that 5.10 allows. */
VERIFIED_ONCE int add_python_frames(__u64 sp)
{
	struct task_struct *task = current_task();
	struct mm_struct *mm = BPF_CORE_READ(task, mm);
	struct record_builder *builder = own_builder();
	if (!builder || builder->record.is_32_bit)
		return 0;

	struct python_extent extent = { BPF_CORE_READ(mm, start_code),
					BPF_CORE_READ(mm, end_code) };
	if (!python_sieve[(extent.end_code - extent.start_code) % PYTHON_SIEVE_SLOTS])
		return 0;

	extent.start_data = BPF_CORE_READ(mm, start_data);
	extent.end_data = BPF_CORE_READ(mm, end_data);
	__u64 shape = python_program_shape(BPF_CORE_READ(mm, exe_file, f_inode, i_size), &extent);
	if (!python_known_file(shape, 0))
		return 0;

	struct python_walker *walker = &builder->python;
	walker->thread_pointer = thread_pointer(task);
	walker->is_only_thread = BPF_CORE_READ(task, signal, live.counter) == 1;

	__u64 to_main_top = BPF_CORE_READ(mm, start_stack) - sp;
	__u64 to_thread_top = walker->thread_pointer - sp;
	__u64 to_top = to_main_top < to_thread_top ? to_main_top : to_thread_top;
	walker->sp = sp;
	walker->stack_bytes = to_top < MAX_STACK_SPAN ? to_top : 0;

	builder->record.python_walk = python_walk(walker, shape, extent.start_code);
	builder->record.python_minor_version = walker->abi.minor_version;
	return 0;
}

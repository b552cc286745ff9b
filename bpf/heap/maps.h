/* What is known of the threads that allocate, and of the blocks that were drawn. */
#pragma once

#include "bpf/common.h"

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1); /* set by the loader */
	__type(key, __u64);
	__type(value, struct heap_call);
} heap_calls SEC(".maps");

/* Nothing reports a free: user space looks at what is left. It also clears up after exits. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, HEAP_MAX_LIVE_BLOCKS);
	__type(key, struct live_block_key);
	__type(value, struct live_block);
} live_blocks SEC(".maps");

static __always_inline struct heap_call *own_heap_call(void)
{
	return bpf_map_lookup_elem(&heap_calls, &(__u64){ bpf_get_current_pid_tgid() });
}

static __always_inline struct live_block_key key_of_block(__u64 address)
{
	struct task_struct *task = current_task();

	return (struct live_block_key){ address, bpf_get_current_pid_tgid() >> 32,
					BPF_CORE_READ(task, self_exec_id) };
}

/* True with a chance of part in whole. */
static __always_inline bool wins_share(__u64 part, __u64 whole)
{
	if (part >= whole)
		return true;

	__u64 random = (__u64)bpf_get_prandom_u32() << 32 | bpf_get_prandom_u32();
	return random % whole < part;
}

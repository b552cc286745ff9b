/* What the programs that follow the heap share with the loader. Both sides compile this. */
#pragma once

#include <linux/types.h>

#include "bpf/heap/sites.h"

/* At the usual distance between stacks, they stand for 32 GiB. */
#define HEAP_MAX_LIVE_BLOCKS 65536

struct live_block_key {
	__u64 address;
	__u32 tgid, exec_count;
};

/* An allocation that was drawn, and has not been freed. */
struct live_block {
	__u64 id, since_ns;
};

enum record_heap_action {
	RECORD_HEAP_NONE,
	RECORD_HEAP_ALLOCATE,
	RECORD_HEAP_MAP,
	RECORD_HEAP_RESERVE,
	RECORD_HEAP_COMMIT,
	RECORD_HEAP_DECOMMIT,
	RECORD_HEAP_UNMAP,
	RECORD_HEAP_MOVE,
};

/* As in src/event/heap.h. */
struct heap_change_record {
	__u64 action, block;
	__u64 address, size, old_address, old_size;
	__u64 weight;
};

/* Where a sample has its time. */
#define MAPPING_NOTICE_MARKER 2

/* Each change of a mapping is sent, since it may cut into one that was drawn. */
struct mapping_notice {
	__u64 marker, time_ns, pid;
	struct heap_change_record change;
};

/* The outermost call of an allocator that a thread is in, or was last in. */
struct heap_call {
	__u64 sp; /* at its start; 0 once it has ended */
	__u64 pc, return_address, since_jiffies;
	__u64 site;
	__u64 result_address; /* of posix_memalign() */
	__u64 old_block; /* of realloc(), if that was drawn */
	struct heap_change_record change;
};

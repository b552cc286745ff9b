/* What the programs that count calls share with the loader. Both sides compile this. */
#pragma once

#include <linux/types.h>

/* So many calls a second are all taken, on the whole host, and as many at once. */
#define PROBE_EXACT_RATE 5000
/* Leaves room for the thinning by a full ring. */
#define MAX_PROBE_WEIGHT (1 << 23)

enum probe_kind {
	PROBE_NONE,
	PROBE_SYSCALL,
	PROBE_TRACEPOINT,
	PROBE_KPROBE,
	PROBE_UPROBE,
	PROBE_HEAP,
};

static inline int is_probed_in_user_mode(enum probe_kind kind)
{
	return kind == PROBE_UPROBE || kind == PROBE_HEAP;
}

/* One for each CPU, in a cache line of its own. */
struct probe_cpu {
	__u64 verdict; /* of the filters on the last task: its key, plus 1 if it is wanted */
	__u64 claims; /* on the CPU's record builder; only a lone one holds it */
	__u64 missed; /* calls that found it held */
	__u64 thinned; /* samples that stand for more calls than was asked for */
	__u32 weight; /* of the holder's call; 0 if the filters have yet to judge it */
	__u32 is_left_out;
	__u64 allocator_calls, blocks_without_room;
	__u64 unused;
};

/* Each sample runs up a debt, which time pays off. */
struct probe_budget {
	__u64 paid_ns;
	__u64 cost_ns;
};

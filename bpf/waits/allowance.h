/* Which waits get a stack, and which threads report, when there are too many for all. */
#pragma once

#include "bpf/waits/threads.h"

#define SECOND_NS 1000000000ULL
#define SAVED_ALLOWANCE_NS (16 * SECOND_NS)
#define MOMENT_BITS 25 /* of nanoseconds, which makes 34 ms */
#define MAX_SHARED_RATE 4096 /* beyond it, a moment would have too many stacks */

/*
 * Says yes to all within the allowance, and beyond it by chance, which no pattern can follow.
 * shared_luck, if not 0, is a random number that others draw by too.
 */
static __always_inline bool draw_with(struct demand *demand, __u32 allowance, __u64 now_ns,
				      __u32 shared_luck)
{
	__u64 age_ns = now_ns - demand->since_ns;

	if (age_ns >= SECOND_NS) {
		demand->earlier_count = age_ns < 2 * SECOND_NS ? demand->count : 0;
		demand->count = 0;
		demand->since_ns = now_ns;
	}

	__u32 rate = ++demand->count;
	if (rate < demand->earlier_count)
		rate = demand->earlier_count;
	if (rate <= allowance)
		return true;

	__u64 luck = shared_luck && rate < MAX_SHARED_RATE ? shared_luck : bpf_get_prandom_u32();
	return luck * rate >> 32 < allowance;
}

static __always_inline bool draw(struct demand *demand, __u32 allowance, __u64 now_ns)
{
	return draw_with(demand, allowance, now_ns, 0);
}

/*
 * A lock's queue can be followed to its holder only if all its waits have stacks. So the waits that
 * a process begins at about the same time are drawn together.
 */
static __always_inline __u64 luck_of_moment(__u32 pid, __u64 now_ns)
{
	__u64 luck = ((now_ns >> MOMENT_BITS) ^ settings.key_seed) * GOLDEN_RATIO + pid;

	luck = (luck ^ luck >> 32) * GOLDEN_RATIO;
	luck = (luck ^ luck >> 32) * GOLDEN_RATIO;
	return settings.takes_wakers ? luck ^ luck >> 29 : 0;
}

/* A second allowance, which is saved up for the moment at which thousands of threads need it. */
static __always_inline bool draw_on_savings(struct wait_cpu *cpu, __u64 now_ns)
{
	__u32 allowance = wait_controls.cpu_allowance;

	if (cpu->savings_ns + SAVED_ALLOWANCE_NS < now_ns)
		cpu->savings_ns = now_ns - SAVED_ALLOWANCE_NS;
	if (!allowance || cpu->savings_ns >= now_ns)
		return false;
	cpu->savings_ns += SECOND_NS / allowance;
	return true;
}

/* What can as well come later leaves the ring's second half to what cannot. */
static __always_inline bool ring_has_room(void)
{
	void *ring = own_sample_ring();

	return ring && bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA) < 2 * settings.wake_bytes;
}

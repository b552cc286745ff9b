/* The rings that carry samples to the loader. */
#pragma once

#include "bpf/environment.h"

struct sample_ring {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 65536);
};

/* One for every CPUS_PER_RING CPUs: in an NMI a ring's lock is only tried, not waited for. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, 1);
	__type(key, __u32);
	__array(values, struct sample_ring);
} sample_rings SEC(".maps");

static __always_inline void *own_sample_ring(void)
{
	__u32 index = bpf_get_smp_processor_id() / CPUS_PER_RING;

	return bpf_map_lookup_elem(&sample_rings, &index);
}

/* A wake-up costs more than a sample, so the reader sleeps until the ring fills. */
static __always_inline __u64 wake_flag(void *ring, bool is_urgent)
{
	return is_urgent || bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA) >= settings.wake_bytes
		       ? BPF_RB_FORCE_WAKEUP
		       : BPF_RB_NO_WAKEUP;
}

/*
 * All maps, and all programs but the samplers. Its parts are headers, so that they inline each
 * other. What the samplers include comes first, so that its variables lie where theirs do.
 */
#include "bpf/waits/timing.h"

#include "bpf/btf_check.h"
#include "bpf/heap/entries.h"
#include "bpf/leases.h"
#include "bpf/probes/entries.h"
#include "bpf/samplers/entries.h"
#include "bpf/waits/sweep.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

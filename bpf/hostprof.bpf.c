/* What records. Its parts are headers, so that they share maps and inline each other. */
#include "bpf/btf_check.h"
#include "bpf/leases.h"
#include "bpf/lifecycle.h"
#include "bpf/sampler.h"
#include "bpf/sweep.h"
#include "bpf/waits.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

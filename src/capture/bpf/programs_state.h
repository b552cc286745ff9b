/* What programs_load.c makes, and programs.c then reads and writes. For those two alone. */
#pragma once

#include "base/table.h"
#include "capture/bpf/map_plan.h"
#include "capture/bpf/programs.h"
#include "capture/bpf/samplers.h"
#include "hostprof.skel.h"

struct programs {
	struct hostprof_bpf *skeleton;
	struct samplers *samplers;
	char *btf_path; /* that the programs are relocated by */
	bool has_btf_file; /* of the user's */
	int btf_subset_fd;
	struct map_plan plan;
	struct hook hook;
	int *ring_fds;
	uint32_t open_rings;
	struct cpu_counters *counters;
	struct wait_cpu *wait_cpus;
	struct probe_cpu *probe_cpus;
	struct probe_budget *probe_budget;
	uint64_t *chosen_pids, *followed_pids;
	struct table thread_roles; /* a copy of the thread filter's map */
};

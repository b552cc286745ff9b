/* What to sample, and how. The capture borrows the strings and arrays for as long as it lives. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define CAPTURE_MIN_STACK_BYTES 1024
#define CAPTURE_DEFAULT_STACK_BYTES 65536
#define CAPTURE_MAX_STACK_BYTES 262144

enum capture_mode {
	MODE_CPU,
	MODE_OFF_CPU, /* waits only; the frequency sets the budget of their stacks */
	MODE_WALL, /* both */
	MODE_HEAP, /* the period is in bytes */
};

static inline bool capture_mode_has_waits(enum capture_mode mode)
{
	return mode == MODE_OFF_CPU || mode == MODE_WALL;
}

enum unwind_mode {
	UNWIND_FULL,
	UNWIND_FRAME_POINTERS,
};

/* Different kinds must all match. Within a kind, one match is enough. */
struct capture_filter {
	const pid_t *pids; /* with their descendants, present and future */
	size_t pid_count;
	const pid_t *tids;
	size_t tid_count;
	const uint32_t *cpus;
	size_t cpu_count;
	const char *const *comm_globs; /* on the name of the process */
	size_t comm_glob_count;
	const char *const *cgroup_paths; /* with the cgroups below them */
	size_t cgroup_path_count;
	bool containers_only; /* but for those that are excluded later */
};

struct capture_options {
	enum capture_mode mode;

	const char *const *events; /* in the order to try them; none means the default list */
	size_t event_count;
	uint64_t frequency_hz;
	uint64_t period; /* if not 0, in place of frequency_hz */
	bool skip_verification;

	struct capture_filter filter;
	bool user_only, kernel_only, include_idle;

	enum unwind_mode unwind;
	bool avoids_user_reads; /* the capture sets it, on a kernel where they can deadlock */
	size_t stack_bytes;
	bool copies_deep_stacks; /* past stack_bytes, as far as there is room */
	bool wants_lines; /* script frames get their position, and codes their table of lines */
	bool wants_times; /* so no sample is counted as a repeat of another */
	bool wants_services; /* samples have their cgroup's id, and a program's first is urgent */
	bool wants_wakers;
	uint64_t min_wait_ns; /* or 0; with it, no wait stands in for another */

	size_t max_memory_bytes; /* resident memory plus BPF maps; 0 for no limit */
	const char *btf_path; /* NULL for the kernel's own */
};

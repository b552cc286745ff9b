/*
 * The account of a run, as plain data. It starts zeroed, and owns its strings. NULL means unknown.
 * Names come from other processes, and may hold any byte.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/arena.h"
#include "base/vector.h"
#include "event/heap.h"
#include "event/oom_kill.h"
#include "profile/account.h"
#include "profile/column.h"
#include "profile/culprits.h"
#include "profile/withheld_cpu.h"

#define SUMMARY_MAX_PROCESSES 1000
#define SUMMARY_MAX_EXITS 1000

struct summary_attempt {
	char *event;
	char *result; /* "ok", or why it was passed over */
};

struct summary_process {
	pid_t pid;
	char *comm, *exe, *build_id, *runtime, *runtime_version, *container;
	char *container_name, *image, *pod_namespace, *pod;
	uint64_t samples;
};

struct summary_exit {
	pid_t pid;
	char *comm;
	int wait_status;
	char *crash_report; /* its path */
	struct oom_kill *oom_kill; /* or NULL; one allocation with its cgroup */
};

/* Summed over threads. All but the last are in the profile. */
struct summary_time {
	uint64_t on_cpu_us, sleep_us, io_wait_us, runnable_us, over_quota_us;
	uint64_t lost_us;
};

/* Of an event whose calls are counted, or of the heap. */
struct summary_calls {
	bool are_counted;
	uint64_t total; /* in the profile, or in all that were cut */
	uint64_t thinned_samples; /* that stand for more calls than the period; so it is an estimate
				   */
	uint64_t missed; /* since their CPU was counting another; the filters have not seen them */
	uint64_t late_uprobes; /* times that a chosen process ran without its breakpoint */
	uint64_t of_allocators; /* all that met a breakpoint */
};

struct summary_heap {
	struct heap_amounts allocated, in_use; /* in the profile */
	uint64_t go_processes, go_without_profiler, go_unread;
	uint64_t go_unjudged_bytes; /* of those in use */
};

struct summary {
	enum quantity quantity;
	const char *host; /* borrowed; NULL for the UTS name */
	char *event;
	uint64_t frequency_hz; /* 0 if a period was asked for */
	uint64_t period; /* 0 if there was no fixed one */
	char *unwind; /* "full" or "fp": the mode that was really used */
	uint64_t duration_ns;
	uint64_t throttled_ns; /* for which the kernel held samples back, summed over the CPUs */
	VECTOR(struct summary_attempt) events_tried;

	struct account samples; /* a wait whose stack was captured is one */
	struct culprits culprits[TRUNCATION_COUNT];
	bool has_stack_cap; /* that the user has set */
	struct summary_time time; /* if the quantity has waits */
	struct summary_calls calls;
	struct summary_heap heap;
	uint64_t files_over_limits; /* whose tables were too large to be read */
	uint64_t tracking_gaps; /* times that reports of mappings, forks or exits were lost */
	struct {
		uint64_t evictions; /* times that a cache had to give memory back */
		uint64_t degraded_samples; /* written with fewer frames or names, for want of it */
	} memory;

	struct withheld_cpu withheld;

	VECTOR(struct summary_process) processes;
	uint64_t processes_left_out;
	VECTOR(struct summary_exit) exits;
	uint64_t exits_left_out;
	/* Allocated singly, these would each pin a page of the heap for the rest of the run. */
	struct arena process_texts, exit_texts;

	struct {
		uint64_t cpu_ns, peak_memory_bytes;
	} self;
};

/* For one that is in no summary, and whose strings come from malloc(). */
void summary_process_done(struct summary_process *process);

/* Frees the strings. May be called at any time: the processes with the most samples are kept. */
void summary_add_process(struct summary *summary, struct summary_process process);

/* Copies the strings. The first exits are kept. */
void summary_add_exit(struct summary *summary, pid_t pid, const char *comm, int wait_status,
		      const char *crash_report, const struct oom_kill *oom_kill);

/* As --mode has it. */
const char *summary_mode_name(const struct summary *summary);

void summary_done(struct summary *summary);
